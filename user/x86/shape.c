// SPDX-License-Identifier: GPL-2.0-or-later
#include "x86/shape.h"

#define PREFIX_NOTRACK 0x3e
#define FRED_RETURN_LENGTH 4

static const ZydisDecoder *decoder(void)
{
	static ZydisDecoder zydis;
	static bool ready;

	if (!ready)
		ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ready = true;
	return &zydis;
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

static void classify_transfer(const ZydisDecodedInstruction *details, struct shape *shape)
{
	bool call = details->mnemonic == ZYDIS_MNEMONIC_CALL;
	struct insn *insn = &shape->insn.flow;

	if (details->opcode != 0xff) {
		insn->kind = call ? INSN_CALL : INSN_JUMP;
		shape->flow_operand = FLOW_RELATIVE_IMMEDIATE;
		return;
	}
	if (details->raw.modrm.reg & 1) {
		insn->kind = INSN_FAR;
		return;
	}
	insn->kind = call ? INSN_INDIRECT_CALL : INSN_INDIRECT_JUMP;
	if (is_ip_relative(details))
		shape->flow_operand = FLOW_RELATIVE_DISPLACEMENT;
	insn->table_jump = has_prefix(details, PREFIX_NOTRACK);
}

static void classify_plain(const ZydisDecodedInstruction *details, struct shape *shape)
{
	bool one_byte = details->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;
	struct insn *insn = &shape->insn.flow;

	if (details->raw.imm[0].is_relative && details->mnemonic != ZYDIS_MNEMONIC_XBEGIN) {
		insn->kind = INSN_BRANCH;
		shape->flow_operand = FLOW_RELATIVE_IMMEDIATE;
	} else if (details->raw.imm[0].size >= 32) {
		shape->flow_operand = FLOW_IMMEDIATE;
	} else if (is_ip_relative(details)) {
		shape->flow_operand = FLOW_RELATIVE_DISPLACEMENT;
	}
	insn->repeats = one_byte && details->opcode >= 0xa4 && details->opcode <= 0xaf &&
			(has_prefix(details, 0xf2) || has_prefix(details, 0xf3));
}

static void classify(const ZydisDecodedInstruction *details, u64 vaddr, struct shape *shape)
{
	struct insn *insn = &shape->insn.flow;

	*insn = (struct insn){ .length = details->length, .kind = INSN_PLAIN };
	switch (details->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
	case ZYDIS_MNEMONIC_JMP:
		classify_transfer(details, shape);
		break;
	case ZYDIS_MNEMONIC_RET:
		insn->kind = details->opcode < 0xca ? INSN_RETURN : INSN_FAR;
		break;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
	case ZYDIS_MNEMONIC_INT:
		insn->kind = INSN_SYSCALL;
		break;
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
		insn->kind = INSN_FAR;
		break;
	case ZYDIS_MNEMONIC_INT3:
		insn->padding = true;
		insn->kind = INSN_TRAP;
		break;
	case ZYDIS_MNEMONIC_HLT:
		insn->kind = is_kernel_address(vaddr) ? INSN_PLAIN : INSN_TRAP;
		break;
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		insn->kind = INSN_TRAP;
		break;
	case ZYDIS_MNEMONIC_NOP:
		insn->padding = true;
		break;
	case ZYDIS_MNEMONIC_ADD:
		insn->adds_registers = has_modrm(details) && details->raw.modrm.mod == 3 &&
				       !details->raw.imm[0].size;
		G_GNUC_FALLTHROUGH;
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_AND:
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_TEST:
	case ZYDIS_MNEMONIC_INC:
	case ZYDIS_MNEMONIC_DEC:
		insn->fusible = true;
		break;
	default:
		classify_plain(details, shape);
		break;
	}
}

/* ERETS and ERETU, which older releases of Zydis do not know. */
static bool is_fred_return(const u8 *code, size_t size)
{
	return size >= FRED_RETURN_LENGTH && (code[0] == 0xf2 || code[0] == 0xf3) &&
	       !memcmp(code + 1, "\x0f\x01\xca", FRED_RETURN_LENGTH - 1);
}

static struct operand compact(const ZydisDecodedOperand *from)
{
	struct operand operand = {
		.size = from->size,
		.type = from->type,
		.written = from->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
		.hidden = from->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN,
	};

	if (from->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		operand.reg = from->reg.value;
	} else if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		operand.value = CLAMP(from->imm.value.s, INT32_MIN, INT32_MAX);
	} else if (from->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		operand.value = CLAMP(from->mem.disp.value, INT32_MIN, INT32_MAX);
		operand.reg = from->mem.base;
		operand.index = from->mem.index;
		operand.has_segment = from->mem.segment == ZYDIS_REGISTER_FS ||
				      from->mem.segment == ZYDIS_REGISTER_GS;
		operand.scale = from->mem.scale;
	}
	return operand;
}

static u32 reg_bit(ZydisRegister name)
{
	int reg = general_reg(name);

	return reg < 0 ? 0 : BIT(reg);
}

static void add_operand(struct full_insn *insn, const ZydisDecodedOperand *from)
{
	struct operand *operand = &insn->operands[insn->nr_operands++];

	*operand = compact(from);
	if (operand->written)
		insn->targets |= reg_bit(operand->reg);
	else if (operand->size == 64 || operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		insn->sources |= reg_bit(operand->reg);
}

static u8 find_holder(const struct full_insn *insn, ZydisOperandType type)
{
	for (int i = 0; i < insn->nr_operands; i++)
		if (insn->operands[i].type == type && !insn->operands[i].hidden)
			return i;
	return NO_HOLDER;
}

static void find_numbers(const ZydisDecodedInstruction *details, struct shape *shape)
{
	const typeof(details->raw) *raw = &details->raw;
	struct shape_number *displacement = &shape->displacement, *immediate = &shape->immediate;
	bool is_plain_encoding = details->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
				 details->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX;

	*displacement = (struct shape_number){ raw->disp.offset, raw->disp.size, true, NO_HOLDER };
	*immediate = (struct shape_number){ raw->imm[0].offset, raw->imm[0].size,
					    raw->imm[0].is_signed, NO_HOLDER };
	/* EVEX scales its displacements, and 3DNow! has its opcode behind them. */
	if (displacement->bits && is_plain_encoding)
		displacement->holder = find_holder(&shape->insn, ZYDIS_OPERAND_TYPE_MEMORY);
	if (immediate->bits)
		immediate->holder = find_holder(&shape->insn, ZYDIS_OPERAND_TYPE_IMMEDIATE);
	/* What hlt does depends on where it is. */
	if ((displacement->bits && displacement->holder == NO_HOLDER) ||
	    (immediate->bits && immediate->holder == NO_HOLDER) || raw->imm[1].size ||
	    details->mnemonic == ZYDIS_MNEMONIC_HLT)
		return;
	shape->key_length = details->length - (displacement->bits + immediate->bits) / 8;
}

bool unskew_shape_decode(const u8 *code, size_t size, u64 vaddr, struct shape *shape)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction details;
	ZydisDecoderContext context;

	*shape = (struct shape){};
	if (is_fred_return(code, size)) {
		shape->insn.flow = (struct insn){ .length = FRED_RETURN_LENGTH, .kind = INSN_FAR };
		return true;
	}
	if (!ZYAN_SUCCESS(
		    ZydisDecoderDecodeInstruction(decoder(), &context, code, size, &details)) ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeOperands(decoder(), &context, &details, operands,
						     details.operand_count)))
		return false;
	classify(&details, vaddr, shape);
	shape->insn.mnemonic = details.mnemonic;
	for (int i = 0; i < details.operand_count; i++)
		add_operand(&shape->insn, &operands[i]);
	find_numbers(&details, shape);
	return true;
}

u32 unskew_insn_format(const struct binary *binary, u64 vaddr, GString *out)
{
	ZydisFormatter formatter;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	u8 code[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size = unskew_binary_read(binary, vaddr, code, sizeof(code));
	ZydisDecodedInstruction details;
	char text[256];

	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(decoder(), code, size, &details, operands)))
		return 0;
	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
				  ZYDIS_PADDING_DISABLED);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL,
				  ZYAN_TRUE);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_DISP_PADDING,
				  ZYDIS_PADDING_DISABLED);
	if (ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &details, operands,
							 details.operand_count_visible, text,
							 sizeof(text), vaddr, NULL)))
		g_string_append(out, text);
	return details.length;
}
