// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/cover.h"
#include "base/text.h"
#include "image/jit.h"
#include "image/locate.h"
#include "image/v8.h"

#define MAX_FUNCTIONS (1U << 21)
#define MAX_LOADS (1U << 20)
#define MAX_WARNINGS 8
#define PATH_COST 256
#define CODE_PAGE_COST (2UL * SPARSE_PAGE_SIZE)

struct jit {
	struct jits *jits;
	u64 since;
	bool sampled;
	GPtrArray *loads; /* those that have taken effect, in order */
	GHashTable *dumps; /* a set of the paths that have been read */
	/* The nearest ancestor that had loads at the time of its fork, and how many. */
	const struct jit *ancestor;
	guint nr_inherited;
};

struct due_load {
	u64 time;
	struct binary *binary;
	const struct jit_load *load;
};

void unskew_jits_init(struct jits *jits)
{
	jits->due = g_sequence_new(g_free);
	jits->changes = g_array_new(FALSE, FALSE, sizeof(struct jit_change));
	jits->warnings = g_ptr_array_new_with_free_func(g_free);
}

void unskew_jits_clear(struct jits *jits)
{
	unskew_jit_files_clear(&jits->files);
	g_sequence_free(jits->due);
	g_array_unref(jits->changes);
	g_ptr_array_unref(jits->warnings);
}

static void __printf(2, 3) warn(struct jits *jits, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (jits->warnings->len < MAX_WARNINGS)
		unskew_text_add_once(jits->warnings, format, args);
	va_end(args);
}

static void free_jit(struct jit *jit)
{
	g_ptr_array_unref(jit->loads);
	g_clear_pointer(&jit->dumps, g_hash_table_unref);
	g_free(jit);
}

void unskew_jit_start(struct jits *jits, struct binary *binary, u64 time, struct binary *parent)
{
	struct jit *jit = g_new(struct jit, 1);

	*jit = (struct jit){ .jits = jits, .since = time, .loads = g_ptr_array_new() };
	if (parent && parent->jit->loads->len) {
		jit->ancestor = parent->jit;
		jit->nr_inherited = parent->jit->loads->len;
	} else if (parent) {
		jit->ancestor = parent->jit->ancestor;
		jit->nr_inherited = parent->jit->nr_inherited;
	}
	binary->jit = unskew_binary_own(binary, jit, free_jit);
}

/* The capture's copy, or else the file on this machine. A map's @path is empty. */
static bool find_file(struct binary *binary, const char *path, struct cursor *contents)
{
	struct jit *jit = binary->jit;
	const GByteArray *stored =
		unskew_jit_files_find(&jit->jits->files, binary->pid, jit->since, path);
	GBytes *local = stored ? NULL : unskew_locate_jit_file(binary, path, MAX_JIT_FILES);

	if (stored)
		*contents = (struct cursor){ stored->data, stored->len, false };
	if (!local)
		return stored;
	unskew_binary_own(binary, local, g_bytes_unref);
	*contents =
		(struct cursor){ g_bytes_get_data(local, NULL), g_bytes_get_size(local), false };
	jit->jits->size += contents->left;
	return true;
}

static u32 nr_pages(const struct binary *binary)
{
	return binary->code.pages ? g_hash_table_size(binary->code.pages) : 0;
}

/* Counts the pages of code that the binary has gained or lost since it had @pages. */
static void account(struct binary *binary, u32 pages)
{
	binary->jit->jits->size += ((u64)nr_pages(binary) - pages) * CODE_PAGE_COST;
}

static void take_effect(struct binary *binary, const struct jit_load *load)
{
	u32 pages = nr_pages(binary);

	g_ptr_array_add(binary->jit->loads, (void *)load);
	if (binary->sought)
		unskew_jit_code_replace(binary, load, binary->jit->jits->changes);
	account(binary, pages);
}

static int by_time(const void *a, const void *b, void *data G_GNUC_UNUSED)
{
	return COMPARE(((const struct due_load *)a)->time, ((const struct due_load *)b)->time);
}

/*
 * A JIT may announce a function after it has begun to run, as Java's agent does. So the first
 * function at an address holds from the start, and only those that replace others need a clock.
 */
static void schedule(struct binary *binary, const struct jitdump *dump, const struct record *mapped)
{
	g_autoptr(GTree) cover = unskew_cover_new();
	struct jit *jit = binary->jit;
	bool had_loads = jit->loads->len || jit->ancestor;

	for (guint i = 0; i < dump->loads->len; i++) {
		const struct jit_load *load = &g_array_index(dump->loads, struct jit_load, i);
		struct due_load due = { load->time, binary, load };
		bool first = unskew_cover_add(cover, load->start, load->end, NULL, NULL);
		bool timed = unskew_jit_files_time(&jit->jits->files, dump->by_tsc, &due.time);
		bool later = timed && due.time > mapped->time;

		if (!later || (first && !had_loads))
			take_effect(binary, load);
		if (later)
			g_sequence_insert_sorted(jit->jits->due, g_memdup2(&due, sizeof(due)),
						 by_time, NULL);
		if (!timed && !first)
			warn(jit->jits,
			     "a jitdump file has several functions at one address, and another clock than the capture, so the later one names all samples there; use 'perf record -k mono', or 'unskew record'");
	}
}

void unskew_jit_add_dump(struct binary *binary, const struct record *record)
{
	const char *path = record->mapping.path;
	struct jit *jit = binary->jit;
	struct jits *jits = jit->jits;
	struct cursor contents;
	struct jitdump dump;

	if (!jit->dumps)
		jit->dumps = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	if (!g_hash_table_add(jit->dumps, g_strdup(path)))
		return;
	jits->size += PATH_COST + strlen(path);
	if (!find_file(binary, path, &contents)) {
		warn(jits,
		     "the jitdump file %s is missing; supply it with --binaries DIR or --symfs DIR",
		     path);
		return;
	}
	dump = unskew_jitdump_read(contents, MAX_LOADS - jits->nr_loads);
	unskew_binary_own(binary, dump.loads, g_array_unref);
	jits->nr_loads += dump.loads->len;
	jits->size += (u64)dump.loads->len * sizeof(struct jit_load);
	if (dump.problem)
		warn(jits,
		     "the jitdump file %s %s, so only %u of its functions are known; record a shorter run to its end, or use a perf map",
		     path, dump.problem, dump.loads->len);
	schedule(binary, &dump, record);
}

static void add_map(struct binary *binary, GTree *cover, struct cursor map, u32 *room)
{
	struct jits *jits = binary->jit->jits;
	u32 before = *room;

	if (unskew_jit_code_add_map(binary, cover, map, room) && !binary->jit->loads->len)
		warn(jits,
		     "lines of a perf map overlap, and the map has no times, so the later line names all samples there; have the runtime write a jitdump file, as with node --perf-prof");
	if (*room == before)
		warn(jits,
		     "perf-%u.map gives no names, as no line has a start, a size and a name; give the runtime's own file, neither packed nor in UTF-16",
		     binary->pid);
}

void unskew_jit_fill(struct binary *binary)
{
	g_autoptr(GTree) cover = unskew_cover_new();
	struct jits *jits = binary->jit->jits;
	guint count = binary->jit->loads->len;
	u32 room = MAX_FUNCTIONS - jits->nr_functions;
	struct cursor map;

	jits->used = true;
	for (const struct jit *jit = binary->jit; jit && room; jit = jit->ancestor) {
		for (; count && room; room--)
			unskew_jit_code_add_load(binary, cover, jit->loads->pdata[--count]);
		count = jit->nr_inherited;
	}
	if (room && find_file(binary, "", &map))
		add_map(binary, cover, map, &room);
	if (!room)
		warn(jits,
		     "the processes are past the limit of %u JIT functions, so some have no names; record fewer processes, or a shorter run",
		     MAX_FUNCTIONS);
	unskew_functions_sort(binary);
	jits->nr_functions = MAX_FUNCTIONS - room;
	jits->size += (u64)binary->functions->sorted->len * sizeof(struct function);
}

static void take_copy(const struct space *space, struct code_record copy,
		      const struct sample *sample)
{
	const struct mapping *mapping = unskew_space_mapping(space, copy.address);
	u32 pages;

	if (!mapping || mapping->binary != space->jit)
		return;
	unskew_binary_load(space->jit);
	pages = nr_pages(space->jit);
	unskew_jit_code_copy(space->jit, &copy, sample, space->jit->jit->jits->changes);
	account(space->jit, pages);
}

void unskew_jit_take_code(const struct space *space, const struct record *record)
{
	const struct code_copy *lines = &record->sample.code;
	const struct jit_record *jit = &record->jit;

	if (!space->jit)
		return;
	if (record->type == RECORD_SAMPLE && !space->jit->jit->sampled) {
		space->jit->jit->sampled = true;
		unskew_v8_name_builtins(space, space->jit->jit->jits->changes);
	}
	if (record->type == RECORD_JIT)
		take_copy(space, (struct code_record){ jit->address, jit->data, jit->size }, NULL);
	for (u32 i = 0; record->type == RECORD_SAMPLE && i < lines->nr; i++)
		take_copy(space,
			  (struct code_record){ lines->lines[i].address, lines->lines[i].bytes,
						CODE_LINE_SIZE },
			  &record->sample);
}

u64 unskew_jits_next_time(const struct jits *jits)
{
	if (g_sequence_is_empty(jits->due))
		return UINT64_MAX;
	return ((struct due_load *)g_sequence_get(g_sequence_get_begin_iter(jits->due)))->time;
}

void unskew_jits_load_next(struct jits *jits)
{
	GSequenceIter *first = g_sequence_get_begin_iter(jits->due);
	const struct due_load *due = g_sequence_get(first);

	take_effect(due->binary, due->load);
	g_sequence_remove(first);
}
