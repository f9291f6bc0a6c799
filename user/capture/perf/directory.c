// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "capture/perf/directory.h"

#define PART_PREFIX PERF_DIRECTORY_HEAD "."
/* A ring's records are in order but for nested interrupts, so a round can end almost anywhere. */
#define ROUND_LENGTH 4096

static void free_part(void *data)
{
	struct perf_part *part = data;

	unskew_perf_input_free(part->input);
	unskew_reader_close(part->reader);
	g_free(part);
}

/* Takes over @fd. A mapped part needs it no longer, and a machine may have a thousand CPUs. */
static void add_part(GPtrArray *parts, int fd, u64 start, u64 end)
{
	struct perf_part *part = g_new0(struct perf_part, 1);

	part->number = parts->len;
	part->reader = unskew_reader_new(sizeof(*part->reader), fd);
	part->reader->position = start;
	part->input = unskew_perf_input_new(part->reader, end);
	if (unskew_perf_input_is_mapped(part->input)) {
		close(fd);
		part->reader->fd = -1;
	}
	g_ptr_array_add(parts, part);
}

/* One more than the highest number among the parts. */
static u64 count_parts(const char *path)
{
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
	guint64 number, count = 0;

	for (const char *name; directory && (name = g_dir_read_name(directory));)
		if (g_str_has_prefix(name, PART_PREFIX) &&
		    g_ascii_string_to_unsigned(name + strlen(PART_PREFIX), 10, 0, UINT16_MAX,
					       &number, NULL))
			count = MAX(count, number + 1);
	return count;
}

GPtrArray *unskew_perf_parts_open(const struct reader *head, u64 end, GError **error)
{
	g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(free_part);
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", head->fd);
	g_autofree char *file = realpath(link, NULL);
	g_autofree char *directory = file ? g_path_get_dirname(file) : NULL;
	u64 count = directory ? count_parts(directory) : 0;

	if (!count) {
		unskew_fail(
			error,
			"this is only the head of a 'perf record --threads' directory, without the files " PART_PREFIX
			"N that have the samples; name the whole directory with -i");
		return NULL;
	}
	for (u64 i = 0; i < count; i++) {
		g_autofree char *path = g_strdup_printf("%s/" PART_PREFIX "%" PRIu64, directory, i);
		int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

		if (fd < 0) {
			unskew_fail(error,
				    "cannot open %s: %s; copy the whole directory of the recording",
				    path, g_strerror(errno));
			return NULL;
		}
		if (lseek(fd, 0, SEEK_END) > 0 && !lseek(fd, 0, SEEK_SET))
			add_part(parts, fd, 0, 0);
		else
			close(fd);
	}
	add_part(parts, dup(head->fd), head->position, end);
	return g_steal_pointer(&parts);
}

static int by_time(const void *left, const void *right, void *data G_GNUC_UNUSED)
{
	const struct perf_part *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(b->number, a->number);
}

/* A record without a time stays behind the one before it. The totals of losses come last of all. */
static void note_time(const struct perf_header *file, struct perf_part *part)
{
	const struct perf_event_header *header = part->raw.header;
	int event = header->type < TOOL_RECORD_ATTR ? unskew_perf_header_event_of(file, header) :
						      -1;
	struct record origin;

	if (event < 0)
		return;
	unskew_perf_parse_origin(header_attr(file, event), header, &origin);
	if (origin.time && origin.time != UINT64_MAX)
		part->time = origin.time;
	else if (header->type == PERF_RECORD_LOST_SAMPLES)
		part->time = UINT64_MAX;
}

/* Reads a part's next record, and queues the part by that record's time. */
static void advance(struct perf_directory *directory, struct perf_part *part, GError **error)
{
	struct reader *head = directory->header->reader;
	const GPtrArray *warnings = part->reader->warnings;
	u64 before = part->reader->position;

	do {
		if (unskew_perf_input_next(part->input, &part->raw, error))
			continue;
		for (guint i = 0; i < warnings->len; i++)
			unskew_reader_warn(head, "in a part of the directory, %s",
					   (char *)warnings->pdata[i]);
		return;
	} while (part->raw.header->type == TOOL_RECORD_FINISHED_ROUND);
	head->position += part->reader->position - before;
	note_time(directory->header, part);
	g_sequence_insert_sorted(directory->waiting, part, by_time, NULL);
}

bool unskew_perf_directory_open(struct perf_directory *directory, const struct perf_header *header,
				u64 end, GError **error)
{
	directory->header = header;
	directory->parts = unskew_perf_parts_open(header->reader, end, error);
	if (!directory->parts)
		return false;
	directory->waiting = g_sequence_new(NULL);
	for (guint i = 0; i < directory->parts->len && !*error; i++) {
		struct perf_part *part = directory->parts->pdata[i];

		if (i + 1 < directory->parts->len)
			header->reader->size += part->reader->size;
		advance(directory, part, error);
	}
	return !*error;
}

void unskew_perf_directory_clear(struct perf_directory *directory)
{
	g_clear_pointer(&directory->waiting, g_sequence_free);
	g_clear_pointer(&directory->parts, g_ptr_array_unref);
}

bool unskew_perf_directory_next(struct perf_directory *directory, struct raw_record *raw,
				GError **error)
{
	static const struct perf_event_header round_end = { TOOL_RECORD_FINISHED_ROUND, 0,
							    sizeof(round_end) };
	GSequenceIter *first;

	if (!(++directory->given % ROUND_LENGTH)) {
		*raw = (struct raw_record){ &round_end, sizeof(round_end), RAW_IN_FILE };
		return true;
	}
	if (directory->current)
		advance(directory, g_steal_pointer(&directory->current), error);
	if (*error || g_sequence_is_empty(directory->waiting))
		return false;
	first = g_sequence_get_begin_iter(directory->waiting);
	directory->current = g_sequence_get(first);
	g_sequence_remove(first);
	*raw = directory->current->raw;
	return true;
}
