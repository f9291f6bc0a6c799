/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Follows a function forward from its entry, where the ABI says what the stack looks like, and so
 * learns the state of its frame at each instruction. It goes through loops, jump tables, computed
 * gotos, landing pads, and the parts that a compiler has moved out of line.
 */
#ifndef UNSKEW_X86_EXPLORE_H
#define UNSKEW_X86_EXPLORE_H

#include "image/function.h"
#include "x86/emulate.h"

/* How a block ends, as far as that says something of the whole function. */
enum ending {
	ENDS_INSIDE = 0,
	ENDS_BALANCED = 1 << 0, /* it leaves the function, with the return address on top */
	ENDS_UNBALANCED = 1 << 1, /* it returns through another slot */
	ENDS_SWITCHED = 1 << 2,
	ENDS_HIDDEN = 1 << 3, /* in a tail call through a pointer, where the table has a frame */
	ENDS_LOST = 1 << 4, /* paths of different depths have joined, and nothing holds the CFA */
};

/* Above those, an ending has a bit for each callee-saved register that is not seen to be restored. */
#define ENDS_CLOBBERED_SHIFT 8

/*
 * Most instructions leave the state as it is, so that a block can be replayed without decoding them.
 * This has a bit for each byte of such an instruction but its last, from the start of the block.
 */
typedef unsigned __int128 inert_mask_t;

struct frames {
	bool is_entry;
	u32 endings;
	u32 nr;
	struct frame_block {
		u64 start;
		u64 end;
		const struct emulation *state;
		inert_mask_t inert;
	} blocks[];
};

/* Has no blocks if the function contradicts itself. It is worked out once. */
const struct frames *unskew_frames_of(struct function *function);
/*
 * How many bytes lie on top of the return address when @function is entered, or -1 if it is but a
 * part of another. The lazy resolver, for one, is entered below two words from the PLT.
 */
s32 unskew_entry_depth(struct function *function);
/* Whether control can go on at @next behind the call or system call at @vaddr. */
bool unskew_frame_goes_on(struct binary *binary, u64 vaddr, u64 next);

#endif
