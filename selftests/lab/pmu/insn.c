// SPDX-License-Identifier: GPL-2.0-only
/* What the model makes of one instruction: how it branches, what it costs, whether it fuses. */
#include <Zydis/Zydis.h>

#include "softpmu.h"

/* By the low four bits of a Jcc opcode: O, NO, B, AE, E, NE, BE, A, S, NS, P, NP, L, GE, LE, G. */
#define CONDITIONS_ALL 0xffff
#define CONDITIONS_ORDER 0xf0fc
#define CONDITIONS_NO_CARRY 0xf030

#define FIXMAP 0xff5f0000
#define FIXMAP_PAGE_MASK 0xffff0fff

static bool has_memory_operand(const ZydisDecodedInstruction *insn)
{
	return (insn->attributes & ZYDIS_ATTRIB_HAS_MODRM) && insn->raw.modrm.mod != 3;
}

static enum branch branch_of(const ZydisDecodedInstruction *insn)
{
	bool far = insn->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
	bool direct = insn->raw.imm[0].is_relative;

	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return far ? BRANCH_FAR : direct ? BRANCH_JUMP : BRANCH_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_CALL:
		return far ? BRANCH_FAR : direct ? BRANCH_CALL : BRANCH_INDIRECT_CALL;
	case ZYDIS_MNEMONIC_RET:
		return far ? BRANCH_FAR : BRANCH_RETURN;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
		return BRANCH_SYSCALL;
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
		return BRANCH_FAR_RETURN;
	default:
		return insn->meta.category == ZYDIS_CATEGORY_COND_BR && direct ?
			       BRANCH_CONDITIONAL :
			       BRANCH_NONE;
	}
}

/* Linux's two accessors of the local APIC take a register's offset in DI, into a fixed page. */
static enum hook apic_hook_of(const ZydisDecodedInstruction *insn, const u8 *code)
{
	if (!model.amd || ((u32)insn->raw.disp.value & FIXMAP_PAGE_MASK) != FIXMAP)
		return HOOK_NONE;
	if (!memcmp(code, "\x8b\x87", 2)) /* mov disp32(%rdi), %eax */
		return HOOK_APIC_READ;
	return memcmp(code, "\x89\xb7", 2) ? HOOK_NONE : HOOK_APIC_WRITE; /* from %esi */
}

static enum hook hook_of(const ZydisDecodedInstruction *insn, const u8 *code)
{
	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_CPUID:
		return HOOK_CPUID;
	case ZYDIS_MNEMONIC_RDMSR:
		return HOOK_RDMSR;
	case ZYDIS_MNEMONIC_WRMSR:
		return HOOK_WRMSR;
	case ZYDIS_MNEMONIC_RDPMC:
		return HOOK_RDPMC;
	case ZYDIS_MNEMONIC_RDTSC:
		return HOOK_RDTSC;
	default:
		/* mov disp32(%rsi), %rsp: Linux has it in __switch_to_asm() alone. */
		return memcmp(code, "\x48\x8b\xa6", 3) ? apic_hook_of(insn, code) :
							 HOOK_TASK_SWITCH;
	}
}

static bool is_sp(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       operand->reg.value == ZYDIS_REGISTER_RSP;
}

/* Prologues, epilogues and alloca() only adjust SP. */
static enum sp_source sp_source_of(const ZydisDecodedInstruction *insn,
				   const ZydisDecodedOperand *operands)
{
	bool loads = is_sp(&operands[0]);

	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
		break;
	case ZYDIS_MNEMONIC_POP:
		return loads ? SP_MEMORY : SP_NOT_LOADED;
	case ZYDIS_MNEMONIC_XCHG:
		loads |= is_sp(&operands[1]);
		break;
	case ZYDIS_MNEMONIC_ADD:
		loads &= operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
		return loads ? SP_ADDED : SP_NOT_LOADED;
	case ZYDIS_MNEMONIC_LEA:
		loads &= operands[1].mem.base != ZYDIS_REGISTER_RSP &&
			 operands[1].mem.base != ZYDIS_REGISTER_RBP;
		return loads ? SP_REGISTER : SP_NOT_LOADED;
	default:
		return SP_NOT_LOADED;
	}
	return !loads ? SP_NOT_LOADED : has_memory_operand(insn) ? SP_MEMORY : SP_REGISTER;
}

/* Implicit operands count, as those of a pop or a return. Hints name memory, and do not load it. */
static bool loads(const ZydisDecodedInstruction *insn, const ZydisDecodedOperand *operands)
{
	ZydisInstructionCategory category = insn->meta.category;

	if (category == ZYDIS_CATEGORY_WIDENOP || category == ZYDIS_CATEGORY_NOP ||
	    category == ZYDIS_CATEGORY_PREFETCH)
		return false;
	for (int i = 0; i < insn->operand_count; i++)
		if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_READ))
			return true;
	return false;
}

/* No real CPU's timing: only enough to keep cycles and instructions apart. */
static u32 cycles_of(const ZydisDecodedInstruction *insn)
{
	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_DIV:
	case ZYDIS_MNEMONIC_IDIV:
	case ZYDIS_MNEMONIC_DIVSD:
	case ZYDIS_MNEMONIC_SQRTSD:
		return 12;
	case ZYDIS_MNEMONIC_MUL:
	case ZYDIS_MNEMONIC_IMUL:
	case ZYDIS_MNEMONIC_MULSD:
		return 3;
	case ZYDIS_MNEMONIC_CALL:
	case ZYDIS_MNEMONIC_RET:
		return 2;
	case ZYDIS_MNEMONIC_LEA:
	case ZYDIS_MNEMONIC_NOP:
		return 1;
	default:
		return 1 + has_memory_operand(insn);
	}
}

/* Macro-fusion as from Sandy Bridge on. */
static u16 fuses_with(const ZydisDecodedInstruction *insn)
{
	bool memory = has_memory_operand(insn);
	bool to_memory = memory && (insn->opcode >= 0x80 || !(insn->opcode & 2));

	if (memory && (insn->raw.imm[0].size || (insn->attributes & ZYDIS_ATTRIB_IS_RELATIVE)))
		return 0;

	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_TEST:
		return CONDITIONS_ALL;
	case ZYDIS_MNEMONIC_CMP:
		return CONDITIONS_ORDER;
	case ZYDIS_MNEMONIC_AND:
		return to_memory ? 0 : CONDITIONS_ALL;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		return to_memory ? 0 : CONDITIONS_ORDER;
	case ZYDIS_MNEMONIC_INC:
	case ZYDIS_MNEMONIC_DEC:
		return to_memory ? 0 : CONDITIONS_NO_CARRY;
	default:
		return 0;
	}
}

/* The mode is unknown here, but 32-bit branches read the same as 64-bit ones. */
void insn_decode(const u8 *code, size_t size, struct insn *insn)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	*insn = (struct insn){ .cycles = 1 };
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code, size, &decoded, operands)))
		return;

	insn->branch = branch_of(&decoded);
	insn->hook = hook_of(&decoded, code);
	insn->size = decoded.length;
	insn->sp_source = sp_source_of(&decoded, operands);
	insn->ends_frame = decoded.mnemonic == ZYDIS_MNEMONIC_LEAVE ||
			   (decoded.mnemonic == ZYDIS_MNEMONIC_LEA && is_sp(&operands[0]) &&
			    operands[1].mem.base == ZYDIS_REGISTER_RBP);
	insn->traps = decoded.mnemonic == ZYDIS_MNEMONIC_UD2 ||
		      decoded.mnemonic == ZYDIS_MNEMONIC_INT3;
	insn->distance = (int32_t)decoded.raw.imm[0].value.s;
	insn->halts = decoded.mnemonic == ZYDIS_MNEMONIC_HLT ||
		      decoded.mnemonic == ZYDIS_MNEMONIC_MWAIT;
	insn->loads = loads(&decoded, operands);
	insn->cycles = cycles_of(&decoded);
	insn->fuses_with = fuses_with(&decoded);
	insn->displacement = (int32_t)decoded.raw.disp.value;
	/* LOOP and JRCXZ, from 0xe0 on, never fuse. */
	if (insn->branch == BRANCH_CONDITIONAL && decoded.opcode < 0xe0)
		insn->condition = BIT(decoded.opcode & 15);
}
