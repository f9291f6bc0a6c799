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
	bool lasts; /* it is of a file, and so is never made anew */
	/* These two are for the kernel's code alone. */
	bool makes_no_frame; /* its call only steers speculation, and nothing returns to it */
	bool switches_task; /* it ends with the load of the next task's SP */
	s64 target; /* of a direct branch, from the block's start */
	/* See block_behind(). */
	u64 version;
	struct successor {
		u64 ip;
		struct block *block;
	} successors[2];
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

/*
 * The block at @ip, which has been reached from the one @before, or from NULL. That remembers where
 * it last went on, and where it last branched to, which spares two waits for memory in each step.
 */
static inline struct block *block_behind(struct block *before, bool branched,
					 const struct space *space, u64 ip)
{
	struct block *block;
	struct site *site;

	if (before && before->version == space->version && before->successors[branched].ip == ip &&
	    before->successors[branched].block)
		return before->successors[branched].block;
	site = space_site(space, ip, false);
	block = site ? site_block(site) : NULL;
	if (!before || !block || !block->lasts)
		return block;
	if (before->version != space->version)
		memset(before->successors, 0, sizeof(before->successors));
	before->version = space->version;
	before->successors[branched] = (struct successor){ ip, block };
	return block;
}

#endif
