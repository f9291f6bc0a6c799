/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows what instructions do to the registers and the stack, in terms of a starting state. */
#ifndef UNSKEW_X86_EMULATE_H
#define UNSKEW_X86_EMULATE_H

#include "image/rule.h"
#include "x86/insn.h"

#define MAX_STORES 14
/* Assembly that realigns its stack may keep the old SP in R11, which its own helpers then spare. */
#define FOLLOWED_REGS (CALLEE_SAVED_REGS | BIT(REG_11))
#define ALL_IS_LIVE UINT32_MAX

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_SUM, /* a base plus an offset */
	VALUE_LOADED, /* what memory held at that sum, at the start */
	VALUE_FRAME_SIZE, /* a large constant in AX, on its way to a stack probe and then to SP */
};

/*
 * A base is what a register held at the start, with REG_IP for the return address. Any greater
 * base is an anchor: a name for a value of SP that only the running program knows, as after an
 * alloca() or a realignment. It lets the slots of such a frame still be told apart.
 */
struct value {
	u32 kind : 2;
	u32 base : 30;
	s32 offset;
};

/* The word at @address, plus @scale times what the register @index holds now. */
struct store {
	struct value address;
	struct value content;
	u16 index;
	u16 scale;
};

/* It has no padding, so that two can be compared as bytes. */
struct emulation {
	struct value regs[NR_GENERAL_REGS];
	u16 nr_stores;
	u16 parked_in; /* BIT(reg) if the last instruction stored SP where that register points */
	bool memory_unknown; /* else what is not among @stores is as it was at the start */
	bool switched; /* SP has been given a value that need not be on the starting stack */
	bool sp_escaped; /* an address on the starting stack has been stored elsewhere */
	bool in_thunk; /* behind a retpoline's call, so that the next return is a jump */
	struct store stores[MAX_STORES];
};

static inline struct value value_sum(u32 base, s32 offset)
{
	return (struct value){ VALUE_SUM, base, offset };
}

static inline bool value_equal(struct value a, struct value b)
{
	return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

static inline bool value_is_from(struct value value, u32 base)
{
	return value.kind == VALUE_SUM && value.base == base;
}

static inline bool value_is_on_stack(struct value value)
{
	return value.kind == VALUE_SUM && (value.base == REG_SP || value.base > REG_IP);
}

static inline size_t emulation_size(const struct emulation *state)
{
	return offsetof(struct emulation, stores) + state->nr_stores * sizeof(struct store);
}

static inline void emulation_copy(struct emulation *to, const struct emulation *from)
{
	memcpy(to, from, emulation_size(from));
}

/* Starts at any instruction, with all registers and all memory as they are there. */
void unskew_emulation_start(struct emulation *state);
/* Starts at a function's entry, with the return address @depth bytes above SP. */
void unskew_emulation_enter(struct emulation *state, s32 depth);
/*
 * Runs the instruction at @vaddr. A call is taken to return and to keep to the ABI, and a store
 * through an unknown pointer to miss the saved registers. Other branches change nothing.
 */
void unskew_emulation_step(struct emulation *state, const struct full_insn *insn, u64 vaddr);
/* The registers of which @state knows something; ALL_IS_LIVE if any instruction may change it. */
u32 unskew_emulation_live(const struct emulation *state);
/* A quick way to tell, for most instructions, that they leave a state with @live as it is. */
bool unskew_emulation_ignores(u32 live, const struct full_insn *insn);
/* A call that is really a push and a jump. */
void unskew_emulation_push_unknown(struct emulation *state);
/* Keeps of @state what also holds in @other, as two paths join at @vaddr. True if it changed. */
bool unskew_emulation_meet(struct emulation *state, const struct emulation *other, u64 vaddr);
struct value unskew_emulation_load(const struct emulation *state, struct value address);
struct value unskew_emulation_operand(const struct emulation *state, const struct operand *operand);
/* The latest slot of a realigned frame in which the code has parked its old SP, or NULL. */
const struct store *unskew_emulation_parked_sp(const struct emulation *state);
/* The general registers that the instruction itself may write, as a bit for each enum reg. */
u32 unskew_insn_writes(const struct full_insn *insn);
/* The register that the instruction compares with SP, or -1. */
int unskew_insn_compared_with_sp(const struct full_insn *insn);
/* The instruction, close to @near, that made the anchor of @value; 0 for a join's, or no anchor. */
u64 unskew_anchor_origin(struct value value, u64 near);
struct value unskew_value_add(struct value value, s64 amount);

#endif
