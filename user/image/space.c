// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sorted.h"
#include "image/space.h"

struct space *unskew_space_new(struct site_cache *cache, const struct space *kernel,
			       const struct space *parent)
{
	struct space *space = g_rc_box_new0(struct space);

	space->mappings = parent ? g_array_copy(parent->mappings) :
				   g_array_new(FALSE, FALSE, sizeof(struct mapping));
	space->version = ++cache->last_version;
	cache->nr_mappings += space->mappings->len;
	space->code_size = parent ? parent->code_size : 0;
	space->cache = cache;
	space->kernel = kernel;
	return space;
}

struct space *unskew_space_get(struct space *space)
{
	return g_rc_box_acquire(space);
}

static void forget_derived(struct space *space)
{
	g_clear_pointer(&space->callers, g_hash_table_unref);
	g_clear_pointer(&space->searches, g_hash_table_unref);
	g_clear_pointer(&space->corrections, g_hash_table_unref);
}

static void clear_space(void *data)
{
	struct space *space = data;

	space->cache->nr_mappings -= space->mappings->len;
	g_array_unref(space->mappings);
	forget_derived(space);
}

void unskew_space_put(struct space *space)
{
	if (space)
		g_rc_box_release_full(space, clear_space);
}

static u64 end_of(const void *mapping)
{
	return ((const struct mapping *)mapping)->end;
}

static guint first_ending_after(const struct space *space, u64 address)
{
	return sorted_count_up_to(space->mappings->data, space->mappings->len,
				  sizeof(struct mapping), end_of, address);
}

static void note_step(const struct mapping *below, struct mapping *mapping)
{
	s64 distance = (s64)((mapping->start - mapping->offset) - (below->start - below->offset));

	if (below->binary != mapping->binary)
		return;
	/* Two pieces of one segment are as far from the segment below as each other. */
	mapping->step = distance ? (s32)(distance / CAPTURE_PAGE_SIZE) : below->step;
}

void unskew_space_map(struct space *space, const struct mapping *mapping)
{
	guint at = first_ending_after(space, mapping->start);

	if (mapping->end <= mapping->start)
		return;
	space->cache->nr_mappings -= space->mappings->len;
	while (at < space->mappings->len && space_mapping_at(space, at)->start < mapping->end) {
		struct mapping below = *space_mapping_at(space, at), above = below;

		g_array_remove_index(space->mappings, at);
		below.end = mapping->start;
		above.offset += mapping->end - above.start;
		above.start = mapping->end;
		if (above.start < above.end)
			g_array_insert_val(space->mappings, at, above);
		if (below.start < below.end)
			g_array_insert_val(space->mappings, at++, below);
	}
	g_array_insert_vals(space->mappings, at, mapping, 1);
	if (at)
		note_step(space_mapping_at(space, at - 1), space_mapping_at(space, at));
	space->cache->nr_mappings += space->mappings->len;
	space->code_size += mapping->binary->kind == BINARY_FILE ? mapping->end - mapping->start :
								   0;
	space->version = ++space->cache->last_version;
	forget_derived(space);
}

const struct mapping *unskew_space_mapping(const struct space *space, u64 address)
{
	for (; space; space = space->kernel) {
		guint at = first_ending_after(space, address);

		if (at < space->mappings->len && space_mapping_at(space, at)->start <= address)
			return space_mapping_at(space, at);
	}
	return NULL;
}

bool unskew_space_address_of(const struct space *space, const struct binary *binary, u64 vaddr,
			     u64 *address)
{
	for (guint i = 0; i < space->mappings->len; i++) {
		const struct mapping *mapping = space_mapping_at(space, i);

		if (mapping->binary != binary)
			continue;
		*address = vaddr + unskew_mapping_bias(mapping);
		if (*address >= mapping->start && *address < mapping->end)
			return true;
	}
	return false;
}
