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
	space->cache = cache;
	space->kernel = kernel;
	return space;
}

struct space *unskew_space_get(struct space *space)
{
	return g_rc_box_acquire(space);
}

static void clear_space(void *data)
{
	struct space *space = data;

	space->cache->nr_mappings -= space->mappings->len;
	g_array_unref(space->mappings);
	g_clear_pointer(&space->callers, g_hash_table_unref);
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
	space->cache->nr_mappings += space->mappings->len;
	space->version = ++space->cache->last_version;
	g_clear_pointer(&space->callers, g_hash_table_unref);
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

u64 unskew_mapping_bias(const struct mapping *mapping)
{
	struct binary *binary = mapping->binary;
	u64 end = mapping->offset + (mapping->end - mapping->start);

	if (binary->kind != BINARY_FILE)
		return 0;
	unskew_binary_load(binary);
	for (guint i = 0; i < binary->segments->len; i++) {
		const struct segment *segment = &g_array_index(binary->segments, struct segment, i);

		if (segment->executable && segment->offset < end &&
		    mapping->offset < segment->offset + segment->size)
			return mapping->start - mapping->offset + segment->offset - segment->vaddr;
	}
	return mapping->start - mapping->offset;
}
