// SPDX-License-Identifier: GPL-2.0-or-later
#include "x86/insn.h"

#define PREFIX_NOTRACK 0x3e

static const ZydisDecoder *decoder(bool minimal)
{
	static ZydisDecoder decoders[2];
	static bool ready;

	for (int i = 0; !ready && i < 2; i++) {
		ZydisDecoderInit(&decoders[i], ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
		ZydisDecoderEnableMode(&decoders[i], ZYDIS_DECODER_MODE_MINIMAL, i);
	}
	ready = true;
	return &decoders[minimal];
}

static bool has_modrm(const ZydisDecodedInstruction *details)
{
	return details->attributes & ZYDIS_ATTRIB_HAS_MODRM;
}

static bool is_ip_relative(const ZydisDecodedInstruction *details)
{
	return has_modrm(details) && details->raw.modrm.mod == 0 && details->raw.modrm.rm == 5;
}

static bool has_prefix(const ZydisDecodedInstruction *details, u8 prefix)
{
	for (int i = 0; i < details->raw.prefix_count; i++)
		if (details->raw.prefixes[i].value == prefix)
			return true;
	return false;
}

static void classify_transfer(const ZydisDecodedInstruction *details, u64 next, struct insn *insn)
{
	bool call = details->mnemonic == ZYDIS_MNEMONIC_CALL;

	if (details->opcode != 0xff) {
		insn->kind = call ? INSN_CALL : INSN_JUMP;
		insn->operand = next + details->raw.imm[0].value.s;
		return;
	}
	if (details->raw.modrm.reg & 1) {
		insn->kind = INSN_FAR;
		return;
	}
	insn->kind = call ? INSN_INDIRECT_CALL : INSN_INDIRECT_JUMP;
	if (is_ip_relative(details))
		insn->operand = next + details->raw.disp.value;
	insn->table_jump = has_prefix(details, PREFIX_NOTRACK);
}

static void classify_plain(const ZydisDecodedInstruction *details, u64 next, struct insn *insn)
{
	bool one_byte = details->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;

	if (details->raw.imm[0].is_relative && details->mnemonic != ZYDIS_MNEMONIC_XBEGIN) {
		insn->kind = INSN_BRANCH;
		insn->operand = next + details->raw.imm[0].value.s;
	} else if (details->raw.imm[0].size >= 32) {
		insn->operand = details->raw.imm[0].value.u;
	} else if (is_ip_relative(details)) {
		insn->operand = next + details->raw.disp.value;
	}
	insn->repeats = one_byte && details->opcode >= 0xa4 && details->opcode <= 0xaf &&
			(has_prefix(details, 0xf2) || has_prefix(details, 0xf3));
}

static struct insn classify(const ZydisDecodedInstruction *details, u64 vaddr)
{
	struct insn insn = { .length = details->length, .kind = INSN_PLAIN };
	u64 next = vaddr + details->length;

	switch (details->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
	case ZYDIS_MNEMONIC_JMP:
		classify_transfer(details, next, &insn);
		break;
	case ZYDIS_MNEMONIC_RET:
		insn.kind = details->opcode < 0xca ? INSN_RETURN : INSN_FAR;
		break;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
	case ZYDIS_MNEMONIC_INT:
		insn.kind = INSN_SYSCALL;
		break;
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
		insn.kind = INSN_FAR;
		break;
	case ZYDIS_MNEMONIC_INT3:
		insn.padding = true;
		insn.kind = INSN_TRAP;
		break;
	case ZYDIS_MNEMONIC_HLT:
		insn.kind = is_kernel_address(vaddr) ? INSN_PLAIN : INSN_TRAP;
		break;
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		insn.kind = INSN_TRAP;
		break;
	case ZYDIS_MNEMONIC_NOP:
		insn.padding = true;
		break;
	case ZYDIS_MNEMONIC_ADD:
		insn.adds_registers = has_modrm(details) && details->raw.modrm.mod == 3 &&
				      !details->raw.imm[0].size;
		G_GNUC_FALLTHROUGH;
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_AND:
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_TEST:
	case ZYDIS_MNEMONIC_INC:
	case ZYDIS_MNEMONIC_DEC:
		insn.fusible = true;
		break;
	default:
		classify_plain(details, next, &insn);
		break;
	}
	return insn;
}

struct insn unskew_insn_at(const struct binary *binary, u64 vaddr)
{
	u8 code[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size = unskew_binary_read(binary, vaddr, code, sizeof(code));
	ZydisDecodedInstruction details;

	if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(decoder(true), NULL, code, size, &details)))
		return (struct insn){ .kind = INSN_UNKNOWN };
	return classify(&details, vaddr);
}

bool unskew_insn_decode_full(const struct binary *binary, u64 vaddr, struct full_insn *insn)
{
	u8 code[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size = unskew_binary_read(binary, vaddr, code, sizeof(code));

	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(decoder(false), code, size, &insn->details,
						 insn->operands)))
		return false;
	insn->flow = classify(&insn->details, vaddr);
	return true;
}

u32 unskew_insn_format(const struct binary *binary, u64 vaddr, GString *out)
{
	ZydisFormatter formatter;
	struct full_insn insn;
	char text[256];

	if (!unskew_insn_decode_full(binary, vaddr, &insn))
		return 0;
	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
				  ZYDIS_PADDING_DISABLED);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL,
				  ZYAN_TRUE);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_DISP_PADDING,
				  ZYDIS_PADDING_DISABLED);
	if (ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &insn.details, insn.operands,
							 insn.details.operand_count_visible, text,
							 sizeof(text), vaddr, NULL)))
		g_string_append(out, text);
	return insn.flow.length;
}
