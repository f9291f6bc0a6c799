/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The blocks of a function that is being followed: by address, and in a queue of those to be run. */
#ifndef UNSKEW_X86_OPEN_BLOCKS_H
#define UNSKEW_X86_OPEN_BLOCKS_H

#include "base/sorted.h"
#include "x86/explore.h"
#include "x86/frame_state.h"

/* Each question replays a block from its start, so long ones are cut to fit a mask. */
#define MAX_BLOCK_SIZE 128

struct open_block {
	u64 start;
	u64 end;
	struct open_block *next; /* in its bucket */
	u64 source; /* the one instruction that leads here, or 0 */
	bool queued;
	enum ending ending;
	inert_mask_t inert;
	const struct frame_state *state;
	const struct function *part; /* that it is in */
};

struct open_blocks {
	GPtrArray *all; /* in no order */
	GPtrArray *slabs;
	GPtrArray *queue; /* a heap, by address */
	struct open_block **buckets; /* each has those that start in some short stretches of code */
	u64 mask;
};

/* @size is about that of the code. */
void unskew_open_blocks_init(struct open_blocks *blocks, u64 size);
void unskew_open_blocks_clear(struct open_blocks *blocks);
/* It is empty, and its state is yet to be set. */
struct open_block *unskew_open_blocks_add(struct open_blocks *blocks, u64 start);
/* The last that starts at or before @vaddr, and the first that starts behind it, within a block's reach. */
struct open_block *unskew_open_blocks_up_to(const struct open_blocks *blocks, u64 vaddr);
struct open_block *unskew_open_blocks_after(const struct open_blocks *blocks, u64 vaddr);
void unskew_open_blocks_queue(struct open_blocks *blocks, struct open_block *block);
/* Takes the queued block with the lowest address, or returns NULL. */
struct open_block *unskew_open_blocks_take(struct open_blocks *blocks);
/* All of them, by address. The caller frees the list. */
struct keyed *unskew_open_blocks_in_order(const struct open_blocks *blocks);

#endif
