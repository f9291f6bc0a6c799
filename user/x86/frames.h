/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a function's entry says of the frame at one of its instructions. */
#ifndef UNSKEW_X86_FRAMES_H
#define UNSKEW_X86_FRAMES_H

#include "x86/explore.h"

/* A place in a function, from which the next instruction is cheap to reach. It starts as zeroes. */
struct frame_cursor {
	const struct frames *frames; /* those that were asked last */
	const struct frame_block *block;
	u64 vaddr;
	struct emulation state; /* before the instruction at @vaddr */
};

/* Moves @cursor to @vaddr. The arguments and the result are those of unskew_frame_at(). */
bool unskew_frame_seek(struct frame_cursor *cursor, struct function *function, u64 vaddr,
		       bool is_return);
/* After a seek that has failed: the next place that the entry leads to, or UINT64_MAX. */
u64 unskew_frame_next(const struct frame_cursor *cursor, u64 vaddr);
/* The length of the instruction at its place, if that is no filler and leaves the state alone; or 0. */
u32 unskew_frame_inert(const struct frame_cursor *cursor);
/* Moves it over @insn, which is the one at its place, and so saves decoding that again. */
void unskew_frame_pass(struct frame_cursor *cursor, const struct full_insn *insn);
/*
 * Sets @state to what holds at @vaddr of @function, in terms of the entry: before the instruction
 * there, or with @is_return behind the call that ends there. Returns false if no path that can be
 * trusted leads there. Either way *@switches says whether the function may leave on another stack,
 * or to another place, than it was called from.
 */
bool unskew_frame_at(struct function *function, u64 vaddr, bool is_return, struct emulation *state,
		     bool *switches);
/* Of a function that may switch: whether nothing else is left for it to do from @vaddr on. */
bool unskew_frame_must_switch(struct function *function, u64 vaddr);

enum sp_fate {
	SP_IS_UNCLEAR,
	SP_IS_LOADED, /* the code sets it anew */
	SP_IS_KEPT, /* it returns, or makes a tail call, on the stack that it is on */
	SP_IS_FINAL, /* it runs into a trap, or off the function's end */
};

/* What comes first on the path from @vaddr that takes no conditional branch. */
enum sp_fate unskew_sp_fate(const struct function *function, u64 vaddr);
/* Whether @function may leave by an indirect jump that its table makes look like a local one. */
bool unskew_frame_hides_tail_call(struct function *function);

#endif
