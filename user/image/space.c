// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sorted.h"
#include "image/space.h"

#define MAX_RUN 64

/*
 * A space keeps its mappings in short runs, which it shares with its parent until one of the two
 * changes them. So neither a fork nor a new mapping has to move all that there are.
 */
struct mapping_run {
	u32 users;
	u32 nr;
	u64 end; /* of the last */
	struct binary *jit; /* whose code its JIT mappings name, if it has any */
	struct mapping list[];
};

static size_t run_size(u32 nr)
{
	return sizeof(struct mapping_run) + nr * sizeof(struct mapping);
}

static struct mapping_run *new_run(const struct space *space, const struct mapping *list, u32 nr)
{
	struct mapping_run *run = g_malloc(run_size(nr));

	*run = (struct mapping_run){ 1, nr, list[nr - 1].end, NULL };
	for (u32 i = 0; i < nr; i++) {
		run->list[i] = list[i];
		if (list[i].binary->jit)
			run->jit = run->list[i].binary = space->jit;
	}
	space->cache->mapping_bytes += run_size(nr);
	return run;
}

static void put_run(const struct space *space, struct mapping_run *run)
{
	if (--run->users)
		return;
	space->cache->mapping_bytes -= run_size(run->nr);
	g_free(run);
}

/* A child has JIT code of its own. An inherited run is made to name that when it is first used. */
static struct mapping_run *run_at(const struct space *space, guint index)
{
	struct mapping_run *run = space->mappings->pdata[index];

	if (G_UNLIKELY(run->jit && run->jit != space->jit)) {
		space->mappings->pdata[index] = new_run(space, run->list, run->nr);
		put_run(space, run);
	}
	return space->mappings->pdata[index];
}

struct space *unskew_space_new(struct site_cache *cache, const struct space *kernel,
			       const struct space *parent)
{
	struct space *space = g_rc_box_new0(struct space);

	space->mappings = parent ? g_ptr_array_copy(parent->mappings, NULL, NULL) :
				   g_ptr_array_new();
	for (guint i = 0; i < space->mappings->len; i++)
		((struct mapping_run *)space->mappings->pdata[i])->users++;
	cache->mapping_bytes += space->mappings->len * sizeof(void *);
	space->version = ++cache->last_version;
	space->code_size = parent ? parent->code_size : 0;
	space->jit = parent ? parent->jit : NULL;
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

	for (guint i = 0; i < space->mappings->len; i++)
		put_run(space, space->mappings->pdata[i]);
	space->cache->mapping_bytes -= space->mappings->len * sizeof(void *);
	g_ptr_array_unref(space->mappings);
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

static u64 end_of_run(const void *run)
{
	return (*(struct mapping_run *const *)run)->end;
}

static guint first_run_ending_after(const struct space *space, u64 address)
{
	return sorted_count_up_to(space->mappings->pdata, space->mappings->len, sizeof(void *),
				  end_of_run, address);
}

const struct mapping *unskew_space_mapping_from(const struct space *space, u64 address)
{
	guint index = first_run_ending_after(space, address);
	const struct mapping_run *run = index < space->mappings->len ? run_at(space, index) : NULL;

	return run ? &run->list[sorted_count_up_to(run->list, run->nr, sizeof(run->list[0]), end_of,
						   address)] :
		     NULL;
}

static void note_step(const struct mapping *below, struct mapping *mapping)
{
	s64 distance = (s64)((mapping->start - mapping->offset) - (below->start - below->offset));

	if (below->binary != mapping->binary)
		return;
	/* Two pieces of one segment are as far from the segment below as each other. */
	mapping->step = distance ? (s32)(distance / CAPTURE_PAGE_SIZE) : below->step;
}

/* Makes @list what is left of two runs, which may be one or none, around @mapping. */
static u32 merge(const struct mapping_run *first, const struct mapping_run *last,
		 const struct mapping *mapping, struct mapping *list)
{
	u32 nr = 0;

	for (u32 i = 0; first && i < first->nr && first->list[i].start < mapping->start; i++) {
		list[nr] = first->list[i];
		list[nr].end = MIN(list[nr].end, mapping->start);
		nr++;
	}
	list[nr++] = *mapping;
	if (nr > 1)
		note_step(&list[nr - 2], &list[nr - 1]);
	for (u32 i = 0; last && i < last->nr; i++) {
		struct mapping above = last->list[i];

		if (above.end <= mapping->end)
			continue;
		above.offset += MAX(above.start, mapping->end) - above.start;
		above.start = MAX(above.start, mapping->end);
		list[nr++] = above;
	}
	return nr;
}

void unskew_space_map(struct space *space, const struct mapping *mapping)
{
	GPtrArray *runs = space->mappings;
	struct mapping list[2 * MAX_RUN + 1];
	guint first = 0, count = 0, pieces;
	u32 nr;

	if (mapping->end <= mapping->start)
		return;
	/* The run with the mapping below is taken too, for note_step(). */
	if (runs->len) {
		first = MIN(first_run_ending_after(space, mapping->start), runs->len - 1);
		first -= first && run_at(space, first)->list[0].start >= mapping->start;
		count = MIN(first_run_ending_after(space, mapping->end), runs->len - 1) - first + 1;
		count -= count > 1 &&
			 run_at(space, first + count - 1)->list[0].start >= mapping->end;
	}
	nr = merge(count ? run_at(space, first) : NULL,
		   count ? run_at(space, first + count - 1) : NULL, mapping, list);
	pieces = (nr + MAX_RUN - 1) / MAX_RUN;
	for (guint i = 0; i < count; i++)
		put_run(space, runs->pdata[first + i]);
	if (count > pieces)
		g_ptr_array_remove_range(runs, first, count - pieces);
	for (guint i = count; i < pieces; i++)
		g_ptr_array_insert(runs, (int)first, NULL);
	for (guint i = 0; i < pieces; i++)
		runs->pdata[first + i] = new_run(space, list + nr * i / pieces,
						 nr * (i + 1) / pieces - nr * i / pieces);
	space->cache->mapping_bytes += ((u64)pieces - count) * sizeof(void *);
	space->code_size += mapping->binary->kind == BINARY_FILE ? mapping->end - mapping->start :
								   0;
	space->version = ++space->cache->last_version;
	forget_derived(space);
}

const struct mapping *unskew_space_mapping(const struct space *space, u64 address)
{
	for (; space; space = space->kernel) {
		const struct mapping *mapping = unskew_space_mapping_from(space, address);

		if (mapping && mapping->start <= address)
			return mapping;
	}
	return NULL;
}

bool unskew_space_address_of(const struct space *space, const struct binary *binary, u64 vaddr,
			     u64 *address)
{
	for_each_mapping(space, mapping) {
		if (mapping->binary != binary)
			continue;
		*address = vaddr + unskew_mapping_bias(mapping);
		if (*address >= mapping->start && *address < mapping->end)
			return true;
	}
	return false;
}
