// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/code_match.h"
#include "image/correction.h"

#define PAGE_MASK ((u64)CAPTURE_PAGE_SIZE - 1)
/* A table that is full starts again. */
#define MAX_SEARCHES 16384
#define MAX_CORRECTIONS 16

static GHashTable *table_with_room(GHashTable **table, guint limit, GDestroyNotify release)
{
	if (!*table)
		*table = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
					       (GDestroyNotify)g_bytes_unref, release);
	if (g_hash_table_size(*table) >= limit)
		g_hash_table_remove_all(*table);
	return *table;
}

/* The lines from @first on that are in one page, and so in one mapping. */
static struct code_copy page_from(const struct code_copy *copy, u32 first)
{
	struct code_copy page = { copy->lines + first, 1 };

	while (first + page.nr < copy->nr &&
	       (page.lines[page.nr].address ^ page.lines->address) <= PAGE_MASK)
		page.nr++;
	return page;
}

/* Code moves by whole pages. Returns how often it is there, and in @found how it would be mapped. */
static u32 search_segment(struct binary *binary, const struct segment *segment,
			  struct code_copy page, struct mapping *found)
{
	u64 first = segment->vaddr & ~PAGE_MASK, address = page.lines->address & ~PAGE_MASK;
	u64 size = (segment->vaddr - first + segment->size + PAGE_MASK) & ~PAGE_MASK;
	u32 count = 0;

	for (u64 at = 0; at < size && at <= address; at += CAPTURE_PAGE_SIZE) {
		if (unskew_code_match(binary, address - (first + at), page) != CODE_SAME)
			continue;
		*found = (struct mapping){ .start = address - at,
					   .end = address - at + size,
					   .offset = segment->offset & ~PAGE_MASK,
					   .binary = binary };
		count++;
	}
	return count;
}

/* The result has no binary unless exactly one place in the mapped files holds this code. */
static struct mapping search_files(const struct space *space, struct code_copy page)
{
	g_autoptr(GHashTable) searched = g_hash_table_new(NULL, NULL);
	struct mapping found = {};
	u32 count = 0;

	for_each_mapping(space, mapping) {
		struct binary *binary = mapping->binary;

		if (count > 1 || binary->jit || !g_hash_table_add(searched, binary) ||
		    !unskew_binary_load(binary))
			continue;
		for (guint k = 0; k < binary->segments->len; k++) {
			const struct segment *segment =
				&g_array_index(binary->segments, struct segment, k);

			if (segment->executable)
				count += search_segment(binary, segment, page, &found);
		}
	}
	return count == 1 ? found : (struct mapping){};
}

static struct mapping search(struct space *space, struct code_copy page)
{
	GHashTable *searches = table_with_room(&space->searches, MAX_SEARCHES, g_free);
	g_autoptr(GBytes) key = g_bytes_new(page.lines, page.nr * sizeof(*page.lines));
	struct mapping *found = g_hash_table_lookup(searches, key);

	if (!found) {
		found = g_new(struct mapping, 1);
		*found = search_files(space, page);
		g_hash_table_insert(searches, g_steal_pointer(&key), found);
	}
	return *found;
}

static void narrow(struct mapping *mapping, u64 start, u64 end)
{
	if (start > mapping->start) {
		mapping->offset += start - mapping->start;
		mapping->start = start;
	}
	mapping->end = MIN(mapping->end, end);
}

/* Moved code may reach as far as its segment does, but is not taken to cover other mappings. */
static void narrow_to_place(struct mapping *moved, const struct space *space, u64 address)
{
	for_each_mapping(space, other) {
		if (other->end <= address)
			narrow(moved, other->end, UINT64_MAX);
		else if (other->start > address)
			narrow(moved, 0, other->start);
		else
			narrow(moved, other->start, other->end);
	}
}

/* The kernel is one mapping, and what is wrong in it is the function in which the lines lie. */
static void narrow_to_function(struct mapping *mapping, struct code_copy page)
{
	u64 start = UINT64_MAX, end = 0;

	for (u32 i = 0; i < page.nr; i++) {
		u64 address = page.lines[i].address;
		const struct function *function = unskew_function_at(mapping->binary, address);

		start = MIN(start, function ? function->start : address);
		end = MAX(end, MAX(function ? function->end : 0, address + CODE_LINE_SIZE));
	}
	narrow(mapping, start, end);
}

/* Returns whether @page needs a correction, and that in @better. */
static bool correct_page(struct space *space, struct code_copy page, struct binary *unknown,
			 struct mapping *better)
{
	u64 address = page.lines->address;
	const struct mapping *mapping = unskew_space_mapping(space, address);
	enum code_match match = CODE_OTHER;

	/* JIT code has taken in the sample's copy already. */
	if (mapping && mapping->binary->jit)
		return false;
	if (mapping)
		match = unskew_code_match(mapping->binary, unskew_mapping_bias(mapping), page);
	if (G_LIKELY(match <= CODE_SAME))
		return false;
	*better = is_kernel_address(address) ? (struct mapping){} : search(space, page);
	if (better->binary) {
		narrow_to_place(better, space, address);
	} else if (mapping) {
		*better = *mapping;
		if (is_kernel_address(address))
			narrow_to_function(better, page);
		if (match == CODE_OTHER)
			better->binary = unknown;
	}
	if (mapping)
		mapping->binary->samples_differing++;
	better->corrected = true;
	return better->binary;
}

static struct space *corrected_space(struct space *space, const struct mapping *better, u32 nr)
{
	GHashTable *corrections = table_with_room(&space->corrections, MAX_CORRECTIONS,
						  (GDestroyNotify)unskew_space_put);
	g_autoptr(GBytes) key = g_bytes_new(better, nr * sizeof(*better));
	struct space *corrected = g_hash_table_lookup(corrections, key);

	if (corrected)
		return corrected;
	corrected = unskew_space_new(space->cache, space->kernel, space);
	corrected->corrected = true;
	for (u32 i = 0; i < nr; i++)
		unskew_space_map(corrected, &better[i]);
	g_hash_table_insert(corrections, g_steal_pointer(&key), corrected);
	return corrected;
}

struct space *unskew_space_correct(struct space *space, const struct code_copy *copy,
				   struct binary *unknown)
{
	struct mapping better[MAX_CODE_LINES];
	u32 nr = 0;

	for (u32 first = 0; first < copy->nr && nr < ARRAY_SIZE(better);) {
		struct code_copy page = page_from(copy, first);

		nr += correct_page(space, page, unknown, &better[nr]);
		first += page.nr;
	}
	return nr ? corrected_space(space, better, nr) : space;
}

bool unskew_copy_confirms(const struct code_copy *copy, const struct mapping *mapping, u64 address)
{
	for (u32 i = 0; i < copy->nr; i++)
		if (address - copy->lines[i].address < CODE_LINE_SIZE)
			return unskew_code_match(mapping->binary, unskew_mapping_bias(mapping),
						 (struct code_copy){ &copy->lines[i], 1 }) ==
			       CODE_SAME;
	return false;
}
