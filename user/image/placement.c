// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which segment of its file a mapping shows. The offset alone does not say: lld packs segments so
 * that they share pages of the file, and patchelf moves them to other offsets.
 */
#include "image/space.h"

#define PAGE_MASK ((u64)CAPTURE_PAGE_SIZE - 1)

/* From the worst to the best. */
enum fit {
	FIT_NONE,
	FIT_OVERLAPS,
	FIT_MOVED, /* it has the segment's size, at another offset */
	FIT_MOVED_FIXED, /* it is at the segment's fixed address, at another offset */
	FIT_NESTED, /* it is a part of the segment, or the segment is a part of it */
	FIT_WHOLE,
	FIT_IN_STEP, /* it lies as far from the file's mapping below as two segments do */
	FIT_FIXED,
};

struct placement {
	enum fit fit;
	u64 bias;
};

static const struct segment *segment_at(const struct binary *binary, guint index)
{
	return &g_array_index(binary->segments, struct segment, index);
}

static bool is_in_step(const struct mapping *mapping, const struct segment *segment)
{
	u64 step = (u64)mapping->step * CAPTURE_PAGE_SIZE;

	for (const struct segment *below = segment_at(mapping->binary, 0); step && below < segment;
	     below++)
		if (below->executable &&
		    (segment->vaddr - segment->offset) - (below->vaddr - below->offset) == step)
			return true;
	return false;
}

static struct placement place_in(const struct mapping *mapping, const struct segment *segment)
{
	u64 start = segment->offset & ~PAGE_MASK, first_page = segment->vaddr & ~PAGE_MASK;
	u64 end = (segment->offset + segment->size + PAGE_MASK) & ~PAGE_MASK;
	u64 from = mapping->offset, size = mapping->end - mapping->start, to = from + size;
	u64 bias = mapping->start - from + segment->offset - segment->vaddr;
	bool nested = (from >= start && to <= end) || (from <= start && to >= end);

	if (mapping->binary->is_fixed && !mapping->corrected &&
	    mapping->start - first_page < end - start)
		return (struct placement){ bias ? FIT_MOVED_FIXED : FIT_FIXED, 0 };
	if (nested && is_in_step(mapping, segment))
		return (struct placement){ FIT_IN_STEP, bias };
	if (nested)
		return (struct placement){ size == end - start ? FIT_WHOLE : FIT_NESTED, bias };
	if (size == end - start)
		return (struct placement){ FIT_MOVED, mapping->start - first_page };
	if (from < end && start < to)
		return (struct placement){ FIT_OVERLAPS, bias };
	return (struct placement){ FIT_NONE, mapping->start - from };
}

/* Of equal fits the lowest segment wins: a higher one would be in step with the mapping below. */
static struct placement place(const struct mapping *mapping)
{
	struct placement best = { FIT_NONE, mapping->start - mapping->offset };
	struct binary *binary = mapping->binary;

	unskew_binary_load(binary);
	if (binary->kind != BINARY_FILE)
		return (struct placement){ FIT_FIXED, 0 };
	if (!binary->elf)
		return (struct placement){ FIT_WHOLE, best.bias };
	for (guint i = 0; i < binary->segments->len; i++) {
		struct placement placement = { FIT_NONE, 0 };

		if (segment_at(binary, i)->executable)
			placement = place_in(mapping, segment_at(binary, i));
		/* A fixed address decides, whatever the offset says. */
		if (placement.fit == FIT_MOVED_FIXED || placement.fit > best.fit)
			best = placement;
		if (best.fit == FIT_MOVED_FIXED || best.fit == FIT_FIXED)
			break;
	}
	binary->misplaced |= best.fit < FIT_NESTED;
	return best;
}

u64 unskew_mapping_bias(const struct mapping *mapping)
{
	return place(mapping).bias;
}

bool unskew_mapping_fits(const struct mapping *mapping)
{
	return place(mapping).fit >= FIT_NESTED;
}
