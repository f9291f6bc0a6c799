// SPDX-License-Identifier: GPL-2.0-or-later
#include "x86/open_blocks.h"

#define STRETCH_BITS 6
/* A block is cut behind the instruction that reaches the limit, but not between a probe's two. */
#define STRETCHES_IN_REACH ((MAX_BLOCK_SIZE >> STRETCH_BITS) + 2)
#define MIN_BUCKETS 64U
#define MAX_BUCKETS (1U << 20)
#define SLAB_BLOCKS 64

void unskew_open_blocks_init(struct open_blocks *blocks, u64 size)
{
	u64 count =
		BIT(g_bit_storage(CLAMP(size >> STRETCH_BITS, MIN_BUCKETS - 1, MAX_BUCKETS - 1)));

	*blocks = (struct open_blocks){ g_ptr_array_sized_new(count),
					g_ptr_array_new_with_free_func(g_free),
					g_ptr_array_sized_new(MIN_BUCKETS),
					g_new0(struct open_block *, count), count - 1 };
}

void unskew_open_blocks_clear(struct open_blocks *blocks)
{
	g_clear_pointer(&blocks->all, g_ptr_array_unref);
	g_clear_pointer(&blocks->slabs, g_ptr_array_unref);
	g_clear_pointer(&blocks->queue, g_ptr_array_unref);
	g_clear_pointer(&blocks->buckets, g_free);
}

struct open_block *unskew_open_blocks_add(struct open_blocks *blocks, u64 start)
{
	struct open_block **bucket = &blocks->buckets[start >> STRETCH_BITS & blocks->mask], *block;

	if (!(blocks->all->len % SLAB_BLOCKS))
		g_ptr_array_add(blocks->slabs, g_new(struct open_block, SLAB_BLOCKS));
	block = (struct open_block *)blocks->slabs->pdata[blocks->slabs->len - 1] +
		blocks->all->len % SLAB_BLOCKS;
	*block = (struct open_block){ .start = start, .end = start, .next = *bucket };
	*bucket = block;
	g_ptr_array_add(blocks->all, block);
	return block;
}

/* The nearest start to @vaddr, which counts itself, in the @direction 1 or -1. */
static inline struct open_block *nearest(const struct open_blocks *blocks, u64 vaddr, int direction)
{
	struct open_block *best = NULL;
	u64 stretch = vaddr >> STRETCH_BITS, least = INT64_MAX;

	for (int i = 0; i < STRETCHES_IN_REACH && !best; i++, stretch += direction) {
		for (struct open_block *block = blocks->buckets[stretch & blocks->mask]; block;
		     block = block->next) {
			u64 distance = direction * (block->start - vaddr);

			if (block->start >> STRETCH_BITS == stretch && distance < least) {
				best = block;
				least = distance;
			}
		}
	}
	return best;
}

struct open_block *unskew_open_blocks_up_to(const struct open_blocks *blocks, u64 vaddr)
{
	return nearest(blocks, vaddr, -1);
}

struct open_block *unskew_open_blocks_after(const struct open_blocks *blocks, u64 vaddr)
{
	return nearest(blocks, vaddr + 1, 1);
}

void unskew_open_blocks_queue(struct open_blocks *blocks, struct open_block *block)
{
	struct open_block **heap;
	guint at = blocks->queue->len;

	if (block->queued)
		return;
	block->queued = true;
	g_ptr_array_add(blocks->queue, block);
	heap = (struct open_block **)blocks->queue->pdata;
	for (; at && heap[(at - 1) / 2]->start > block->start; at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = block;
}

struct open_block *unskew_open_blocks_take(struct open_blocks *blocks)
{
	struct open_block **heap = (struct open_block **)blocks->queue->pdata, *first, *last;
	guint count = blocks->queue->len, at = 0;

	if (!count--)
		return NULL;
	first = heap[0];
	last = heap[count];
	for (guint child = 1; child < count; at = child, child = 2 * at + 1) {
		child += child + 1 < count && heap[child + 1]->start < heap[child]->start;
		if (heap[child]->start > last->start)
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	g_ptr_array_remove_index_fast(blocks->queue, count);
	first->queued = false;
	return first;
}

struct keyed *unskew_open_blocks_in_order(const struct open_blocks *blocks)
{
	struct keyed *list = g_new(struct keyed, blocks->all->len);

	for (guint i = 0; i < blocks->all->len; i++)
		list[i] = (struct keyed){ ((struct open_block *)blocks->all->pdata[i])->start,
					  blocks->all->pdata[i] };
	unskew_sort_keyed(list, blocks->all->len);
	return list;
}
