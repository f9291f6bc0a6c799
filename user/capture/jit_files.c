// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sorted.h"
#include "capture/jit_files.h"

/* What a file takes besides its contents. */
#define FILE_COST 256

struct file {
	u64 since;
	u64 until;
	char *path;
	GByteArray *contents;
};

struct clock_pair {
	u64 monotonic;
	u64 time;
};

bool unskew_mapping_is_jit_code(const struct mapping_record *mapping)
{
	static const char *const prefixes[] = { "//anon", "/dev/zero", "/anon_hugepage", "/memfd:",
						"/SYSV",  "[anon",     "[heap]",	 "[stack" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (g_str_has_prefix(mapping->path, prefixes[i]))
			return !mapping->build_id.size;
	return !*mapping->path;
}

bool unskew_mapping_is_jitdump(const struct mapping_record *mapping)
{
	const char *name = strrchr(mapping->path, '/');

	if (!name || !g_str_has_prefix(name, "/jit-"))
		return false;
	name += strlen("/jit-");
	name += strspn(name, "0123456789");
	return !strcmp(name, ".dump") || !strcmp(name, ".dump (deleted)");
}

static void free_file(void *data)
{
	struct file *file = data;

	g_byte_array_unref(file->contents);
	g_free(file->path);
	g_free(file);
}

void unskew_jit_files_clear(struct jit_files *files)
{
	g_clear_pointer(&files->by_pid, g_hash_table_unref);
	g_clear_pointer(&files->clocks, g_array_unref);
}

static void add_piece(struct jit_files *files, const struct record *record)
{
	const struct jit_record *piece = &record->jit;
	GPtrArray *list = g_hash_table_lookup(files->by_pid, GUINT_TO_POINTER(record->pid));
	struct file *file;

	if (!list) {
		list = g_ptr_array_new_with_free_func(free_file);
		g_hash_table_insert(files->by_pid, GUINT_TO_POINTER(record->pid), list);
	}
	if (!piece->address) {
		file = g_new(struct file, 1);
		*file = (struct file){ piece->since, record->time, g_strdup(piece->path),
				       g_byte_array_new() };
		g_ptr_array_add(list, file);
	}
	/* Behind a piece that was lost with a damaged chunk, the others are of no use. */
	file = list->len ? list->pdata[list->len - 1] : NULL;
	if (file && file->contents->len == piece->address && file->since == piece->since &&
	    !strcmp(file->path, piece->path))
		g_byte_array_append(file->contents, piece->data, piece->size);
}

static void add_record(struct jit_files *files, const struct record *record)
{
	const struct jit_record *jit = &record->jit;
	struct clock_pair pair = { jit->address, jit->since };

	if (jit->kind == JIT_FILE) {
		files->size += jit->size + FILE_COST + strlen(jit->path);
		add_piece(files, record);
	} else if (jit->kind == JIT_CLOCK) {
		files->size += sizeof(pair);
		g_array_append_val(files->clocks, pair);
	}
}

/* Errors are left for the capture's own reader to meet and report. */
static void survey(struct jit_files *files)
{
	g_autoptr(GError) error = NULL;
	const struct record *record;
	struct reader *second;

	if (files->by_pid)
		return;
	files->by_pid = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	files->clocks = g_array_new(FALSE, FALSE, sizeof(struct clock_pair));
	if (!files->reader || !files->reader->size || files->reader->info.from_perf)
		return;
	second = unskew_reader_reopen(files->reader, &error);
	while (second && (record = second->next(second, &error))) {
		if (record->type != RECORD_JIT)
			continue;
		if (files->size + record->jit.size > MAX_JIT_FILES) {
			unskew_reader_warn(
				files->reader,
				"the capture's JIT files are past the limit of %u MiB, and the rest is not used; record fewer processes",
				MAX_JIT_FILES >> 20);
			break;
		}
		add_record(files, record);
	}
	unskew_reader_close(second);
	g_array_sort(files->clocks, sorted_compare_u64);
}

const GByteArray *unskew_jit_files_find(struct jit_files *files, u32 pid, u64 time,
					const char *path)
{
	const GPtrArray *list;

	survey(files);
	list = g_hash_table_lookup(files->by_pid, GUINT_TO_POINTER(pid));
	for (guint i = list ? list->len : 0; i--;) {
		const struct file *file = list->pdata[i];

		if (file->since <= time && time <= file->until && !strcmp(file->path, path))
			return file->contents;
	}
	return NULL;
}

static s64 offset_at(const GArray *clocks, size_t index)
{
	const struct clock_pair *pair = &g_array_index(clocks, struct clock_pair, index);

	return (s64)(pair->time - pair->monotonic);
}

bool unskew_jit_files_time(struct jit_files *files, bool is_tsc, u64 *time)
{
	const struct capture_info *info = files->reader ? &files->reader->info : NULL;
	size_t before;
	s64 offset;

	if (!info || (is_tsc && !info->trace.time_mult))
		return false;
	if (is_tsc)
		*time = tsc_to_time(&info->trace, *time);
	if (is_tsc || info->is_monotonic)
		return true;
	survey(files);
	if (!files->clocks->len)
		return false;
	/* NTP steers one clock and not the other, so their distance lies between its neighbours'. */
	before = sorted_count_up_to(files->clocks->data, files->clocks->len,
				    sizeof(struct clock_pair), load_u64, *time);
	offset = MIN(offset_at(files->clocks, MAX(before, 1) - 1),
		     offset_at(files->clocks, MIN(before, files->clocks->len - 1)));
	*time = (u64)MAX((s64)(*time + offset), 0);
	return true;
}
