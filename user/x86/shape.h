/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What Zydis makes of an instruction, but for the displacement and the immediate with which it ends.
 * Decoding is slow, and a large program has only some ten thousand shapes, so insn.c keeps them.
 */
#ifndef UNSKEW_X86_SHAPE_H
#define UNSKEW_X86_SHAPE_H

#include "x86/insn.h"

/* Where the operand of a struct insn comes from. */
enum flow_operand {
	FLOW_NONE,
	FLOW_IMMEDIATE,
	FLOW_RELATIVE_IMMEDIATE, /* these two count from the next instruction */
	FLOW_RELATIVE_DISPLACEMENT,
};

struct shape_number {
	u8 offset; /* in the instruction */
	u8 bits; /* 0 if there is no such number */
	bool is_signed;
	u8 holder; /* the operand that gets it, or NO_HOLDER */
};

#define NO_HOLDER UINT8_MAX

struct shape {
	struct shape_number displacement;
	struct shape_number immediate;
	u8 flow_operand;
	/* All instructions that start with so many of its bytes have this shape. If 0, none does. */
	u8 key_length;
	struct full_insn insn;
};

/* Returns false if the @size bytes at @code start with no valid instruction. */
bool unskew_shape_decode(const u8 *code, size_t size, u64 vaddr, struct shape *shape);

#endif
