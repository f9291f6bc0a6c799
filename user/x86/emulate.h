/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows what instructions do to the registers and the stack, in terms of a starting state. */
#ifndef UNSKEW_X86_EMULATE_H
#define UNSKEW_X86_EMULATE_H

#include "x86/insn.h"

#define MAX_STORES 12

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_SUM, /* a starting register plus an offset */
	VALUE_LOADED, /* what memory held at that sum, at the start */
};

struct value {
	u8 kind;
	u8 base;
	s32 offset;
};

struct emulation {
	struct value regs[NR_GENERAL_REGS];
	struct {
		struct value address;
		struct value content;
	} stores[MAX_STORES];
	u32 nr_stores;
	bool memory_unknown;
};

static inline bool value_equal(struct value a, struct value b)
{
	return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

void unskew_emulation_start(struct emulation *state);
/* A call is taken to return, and to keep to the ABI. Other branches change nothing. */
void unskew_emulation_step(struct emulation *state, const struct full_insn *insn);
struct value unskew_emulation_load(const struct emulation *state, struct value address);
/* The general registers that the instruction itself may write, as a bit for each enum reg. */
u32 unskew_insn_writes(const struct full_insn *insn);
struct value unskew_value_add(struct value value, s64 amount);

#endif
