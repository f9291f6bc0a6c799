// SPDX-License-Identifier: GPL-2.0-or-later
#include "x86/insn.h"

#define PREFIX_NOTRACK 0x3e
#define FRED_RETURN_LENGTH 4
#define CACHE_BITS 12
#define GUESS_BITS 16
#define KEPT_OPERANDS 5

/* It fills two cache lines. */
struct kept_insn {
	u8 code[12];
	u8 length; /* 0 if the entry is empty */
	u8 key_length; /* if it is less, the last four bytes are a number that may be any other */
	u8 holder; /* the operand that has that number */
	bool relative;
	u64 vaddr;
	u8 insn[offsetof(struct full_insn, operands[KEPT_OPERANDS])];
} __attribute__((aligned(64)));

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

/* ERETS and ERETU, which older releases of Zydis do not know. */
static bool is_fred_return(const u8 *code, size_t size)
{
	return size >= FRED_RETURN_LENGTH && (code[0] == 0xf2 || code[0] == 0xf3) &&
	       !memcmp(code + 1, "\x0f\x01\xca", FRED_RETURN_LENGTH - 1);
}

struct insn unskew_insn_at(const struct binary *binary, u64 vaddr)
{
	u8 code[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size = unskew_binary_read(binary, vaddr, code, sizeof(code));
	ZydisDecodedInstruction details;

	if (is_fred_return(code, size))
		return (struct insn){ .length = FRED_RETURN_LENGTH, .kind = INSN_FAR };
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(decoder(true), NULL, code, size, &details)))
		return (struct insn){ .kind = INSN_UNKNOWN };
	return classify(&details, vaddr);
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
		operand.segment = from->mem.segment;
		operand.scale = from->mem.scale;
	}
	return operand;
}

/* The operand whose 32-bit number ends the instruction, if that is a distance or a register's value. */
static int find_holder(const ZydisDecodedInstruction *details, const struct full_insn *insn)
{
	u32 last = details->length - sizeof(s32);
	bool loads_register = details->mnemonic == ZYDIS_MNEMONIC_MOV && !has_modrm(details) &&
			      details->operand_width == 32;
	bool immediate = details->raw.imm[0].size == 32 && details->raw.imm[0].offset == last &&
			 (insn->flow.kind != INSN_PLAIN || loads_register);
	bool distance = !details->raw.imm[0].size && details->raw.disp.offset == last;

	for (int i = 0; i < insn->nr_operands; i++) {
		const struct operand *operand = &insn->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ?
			    immediate :
			    operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
				    operand->reg == ZYDIS_REGISTER_RIP && distance)
			return i;
	}
	return -1;
}

/* Sets @kept's facts about the instruction, but does not fill it. */
static bool decode(const u8 *code, size_t size, u64 vaddr, struct full_insn *insn,
		   struct kept_insn *kept)
{
	int holder;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction details;
	ZydisDecoderContext context;

	if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(decoder(false), &context, code, size,
							&details)) ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeOperands(decoder(false), &context, &details, operands,
						     details.operand_count)))
		return false;
	insn->flow = classify(&details, vaddr);
	insn->mnemonic = details.mnemonic;
	insn->nr_operands = details.operand_count;
	for (int i = 0; i < MAX(details.operand_count, KEPT_OPERANDS); i++)
		insn->operands[i] = i < details.operand_count ? compact(&operands[i]) :
								(struct operand){ 0 };
	holder = find_holder(&details, insn);
	kept->relative = classify(&details, vaddr + 1).operand != insn->flow.operand;
	kept->length = details.length;
	kept->key_length = details.length - (holder < 0 ? 0 : sizeof(s32));
	kept->holder = holder;
	return true;
}

static u32 hash_code(const u8 *code, u32 length, u32 bits)
{
	return (load_u64(code) << (64 - 8 * CLAMP(length, 1, 8))) * 0x9e3779b97f4a7c15ULL >>
	       (64 - bits);
}

static s32 number_in(const u8 *code, u32 length)
{
	s32 number;

	memcpy(&number, code + length - sizeof(number), sizeof(number));
	return number;
}

static bool recall(const struct kept_insn *kept, const u8 *code, size_t size, u64 vaddr,
		   struct full_insn *insn)
{
	u32 bits = 8 * kept->key_length;
	s32 number;

	if (!kept->length || kept->length > size ||
	    (bits <= 64 ? (load_u64(kept->code) ^ load_u64(code)) << (64 - bits) :
			  (u64)memcmp(kept->code, code, kept->key_length)))
		return false;
	memcpy(insn, kept->insn, sizeof(kept->insn));
	insn->flow.operand += kept->relative ? vaddr - kept->vaddr : 0;
	if (kept->key_length == kept->length)
		return true;
	number = number_in(code, kept->length);
	insn->operands[kept->holder].value = number;
	if (kept->relative)
		insn->flow.operand = vaddr + kept->length + number;
	/* Zydis has its own ways of extending a constant's sign. */
	else if (insn->operands[kept->holder].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		insn->flow.operand = number;
	return kept->relative || number >= 0;
}

/* How many of the bytes say how long the key is. In these forms a number follows the opcode at once. */
static u32 telling_bytes(const u8 *code)
{
	if ((code[0] & 0xfe) == 0xe8 || (code[0] & 0xf8) == 0xb8)
		return 1;
	return code[0] == 0x0f && (code[1] & 0xf0) == 0x80 ? 2 : 3;
}

/*
 * Decoding is most of the cost of following a function, and code repeats itself, so instructions are
 * kept by their bytes. How many those are is guessed from the first few. A wrong guess is only a
 * miss, as no instruction is a prefix of another.
 */
bool unskew_insn_decode_full(const struct binary *binary, u64 vaddr, struct full_insn *insn)
{
	static struct kept_insn cache[1 << CACHE_BITS];
	static u8 key_lengths[1 << GUESS_BITS];
	u8 room[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size = sizeof(room);
	const u8 *code = binary_code(binary, vaddr, room, &size);
	u8 *guess = &key_lengths[hash_code(code, telling_bytes(code), GUESS_BITS)];
	struct kept_insn fresh;

	if (recall(&cache[hash_code(code, *guess, CACHE_BITS)], code, size, vaddr, insn))
		return true;
	if (!decode(code, size, vaddr, insn, &fresh))
		return false;
	*guess = fresh.key_length;
	/* What hlt does depends on where it is. */
	if (fresh.length > sizeof(fresh.code) || insn->nr_operands > KEPT_OPERANDS ||
	    insn->mnemonic == ZYDIS_MNEMONIC_HLT)
		return true;
	fresh.vaddr = vaddr;
	memcpy(fresh.code, code, sizeof(fresh.code));
	memcpy(fresh.insn, insn, sizeof(fresh.insn));
	cache[hash_code(code, *guess, CACHE_BITS)] = fresh;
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

	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(decoder(false), code, size, &details, operands)))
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
