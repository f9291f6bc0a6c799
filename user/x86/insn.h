/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an instruction does to the flow of control. */
#ifndef UNSKEW_X86_INSN_H
#define UNSKEW_X86_INSN_H

#include <Zydis/Zydis.h>

#include "image/binary.h"

#define SYSCALL_LENGTH 2

enum insn_kind {
	INSN_UNKNOWN, /* no code there, or not valid */
	INSN_PLAIN,
	INSN_BRANCH, /* conditional */
	INSN_JUMP,
	INSN_INDIRECT_JUMP,
	INSN_CALL,
	INSN_INDIRECT_CALL,
	INSN_RETURN,
	INSN_SYSCALL, /* and software interrupts */
	INSN_FAR, /* iret, sysret, far calls and jumps */
	INSN_TRAP, /* ud2, hlt, int3 */
};

struct insn {
	/*
	 * A direct branch's target; the slot that an indirect one reads, if that is fixed; or a
	 * constant that another instruction loads, which may be a function's address. Else 0.
	 */
	u64 operand;
	u8 length;
	u8 kind;
	bool fusible; /* the CPU may retire it with a conditional branch behind it, as one */
	bool repeats;
	bool adds_registers; /* as the last step in reading a relative jump table */
	bool table_jump; /* notrack, which compilers use for switch tables alone */
	bool padding;
};

/* What the emulator needs of a ZydisDecodedOperand, with Zydis's names for registers and types. */
struct operand {
	s32 value; /* an address's displacement, or an immediate, clamped */
	u16 reg; /* a register, or an address's base */
	u16 index;
	u16 size; /* in bits */
	u8 scale;
	u8 type : 3;
	bool written : 1;
	bool hidden : 1;
	bool has_segment : 1; /* FS or GS, whose bases are not known */
};

struct full_insn {
	struct insn flow;
	u16 mnemonic; /* a ZydisMnemonic */
	u16 nr_operands;
	/* A bit for each general register that is written, or is the base of an address that is. */
	u16 targets;
	u16 sources; /* likewise for the other addresses, and the registers that are read whole */
	struct operand operands[ZYDIS_MAX_OPERAND_COUNT]; /* the first two are zeroes if absent */
};

/* The general register that @name is, or is a part of; -1 for any other. */
static inline int general_reg(ZydisRegister name)
{
	static const u8 by_encoding[NR_GENERAL_REGS] = {
		REG_AX, REG_CX, REG_DX, REG_BX, REG_SP, REG_BP, REG_SI, REG_DI,
		REG_8,	REG_9,	REG_10, REG_11, REG_12, REG_13, REG_14, REG_15,
	};
	ZydisRegister whole = name;

	if (name < ZYDIS_REGISTER_AL || name > ZYDIS_REGISTER_R15)
		return -1;
	if (name < ZYDIS_REGISTER_RAX)
		whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
	return whole >= ZYDIS_REGISTER_RAX ? by_encoding[whole - ZYDIS_REGISTER_RAX] : -1;
}

static inline bool insn_is_call(const struct insn *insn)
{
	return insn->kind == INSN_CALL || insn->kind == INSN_INDIRECT_CALL;
}

/* No sample is taken in these, and tables take no notice of them. */
static inline bool insn_is_filler(const struct insn *insn)
{
	return insn->padding || insn->kind == INSN_TRAP;
}

struct insn unskew_insn_at(const struct binary *binary, u64 vaddr);
bool unskew_insn_decode_full(const struct binary *binary, u64 vaddr, struct full_insn *insn);
/* Appends it in AT&T syntax, as perf and objdump show it, and returns its length or 0. */
u32 unskew_insn_format(const struct binary *binary, u64 vaddr, GString *out);

#endif
