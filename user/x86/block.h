/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The straight run of instructions from a site up to its first branch. */
#ifndef UNSKEW_X86_BLOCK_H
#define UNSKEW_X86_BLOCK_H

#include "x86/site.h"

struct block {
	u16 size;
	u8 count;
	u8 kind; /* of the last instruction, which is INSN_PLAIN if a long run was cut */
	bool thunk_call; /* a retpoline's call, which makes no frame */
	/* These two are for the kernel's code alone. */
	bool makes_no_frame; /* its call only steers speculation, and nothing returns to it */
	bool switches_task; /* it ends with the load of the next task's SP */
	s64 target; /* of a direct branch, from the block's start */
	struct site *first;
	struct site *last;
	struct site *return_site; /* behind a call */
	u8 lengths[]; /* of each instruction */
};

/* NULL if there is no instruction at @site. */
struct block *unskew_block_make(struct site *site);

static inline struct block *site_block(struct site *site)
{
	return site->block ?: unskew_block_make(site);
}

#endif
