// SPDX-License-Identifier: GPL-2.0-or-later
/* The reader of perf.data, in file, pipe and directory mode. */
#include <unistd.h>

#include "capture/perf/ahead.h"
#include "capture/perf/directory.h"
#include "capture/perf/members.h"
#include "capture/perf/order.h"
#include "capture/perf/perf.h"
#include "capture/perf/perf_sample.h"
#include "capture/perf/sections.h"
#include "capture/perf/survey.h"
#include "capture/perf/times.h"

struct perf_reader {
	struct reader reader;
	struct perf_header header;
	/* One of these three is in use: for a file, a pipe or a directory. */
	struct perf_ahead *ahead;
	struct perf_input *input;
	struct perf_directory directory;
	GHashTable *counters;
	struct perf_order order;
	struct perf_survey survey;
	struct perf_times times;
	bool times_given;
	guint losses_marked; /* of the survey's */
	const struct timed_record *held; /* popped, and waiting behind such a mark */
	bool ended;
	u64 lost_samples;
	u64 damaged;
	struct record record;
	struct chain_link links[MAX_PERF_CHAIN];
};

/* Takes over @raw, and leaves it empty, unless it is damaged. */
static void enqueue(struct perf_reader *perf, struct raw_record *raw)
{
	struct timed_record timed = { .time = perf->order.newest, .raw = *raw };
	const struct perf_event_header *header = raw->header;
	struct record origin;
	int event = 0;

	if (header->type != TOOL_RECORD_AUXTRACE)
		event = unskew_perf_header_event_of(&perf->header, header);
	if (event < 0 || !perf->header.attrs->len) {
		perf->damaged++;
		return;
	}
	timed.event = event;
	if (header->type != TOOL_RECORD_AUXTRACE) {
		unskew_perf_parse_origin(header_attr(&perf->header, event), header, &origin);
		/* One without a time stays where it is in the file. */
		if (origin.time && origin.time != UINT64_MAX)
			timed.time = origin.time;
		/* A pipe has no survey, but its samples wait for a round before they are parsed. */
		if (!perf->reader.size)
			unskew_perf_deferred_note(&perf->survey.deferred,
						  header_attr(&perf->header, event), header);
	}
	*raw = (struct raw_record){};
	if (!unskew_perf_order_push(&perf->order, timed))
		unskew_reader_warn(
			&perf->reader,
			"the records are too far out of order to sort within the limit of %u MiB, so some samples may have the mappings of another time; record with smaller buffers (-m)",
			PERF_MAX_HELD >> 20);
}

static bool read_raw(struct perf_reader *perf, struct raw_record *raw, GError **error)
{
	if (perf->ahead)
		return unskew_perf_ahead_next(perf->ahead, raw, error);
	if (perf->input)
		return unskew_perf_input_next(perf->input, raw, error);
	return unskew_perf_directory_next(&perf->directory, raw, error);
}

static void read_one(struct perf_reader *perf, GError **error)
{
	struct raw_record raw = {};

	if (!read_raw(perf, &raw, error)) {
		perf->ended = true;
		unskew_perf_order_end(&perf->order);
	} else if (raw.header->type == TOOL_RECORD_FINISHED_ROUND) {
		unskew_perf_order_end_round(&perf->order);
	} else if (raw.header->type < TOOL_RECORD_ATTR ||
		   raw.header->type == TOOL_RECORD_AUXTRACE) {
		enqueue(perf, &raw);
	} else if (raw.header->type == TOOL_RECORD_ID_INDEX) {
		unskew_perf_times_note_ids(&perf->times, raw.header);
	} else {
		unskew_perf_header_note(&perf->header, raw.header);
	}
	raw_record_drop(&raw);
}

static bool parse_trace(const struct timed_record *timed, struct record *record)
{
	const struct perf_event_header *header = timed->raw.header;
	struct cursor in = perf_record_body(header);

	*record = (struct record){ .type = RECORD_TRACE, .time = timed->time };
	cursor_u64(&in);
	record->trace.offset = cursor_u64(&in);
	cursor_take(&in, 1, sizeof(u64) + sizeof(u32));
	record->tid = cursor_u32(&in);
	record->cpu = cursor_u32(&in);
	record->trace.data = (const u8 *)header + header->size;
	record->trace.size = timed->raw.size - header->size;
	return !in.overrun;
}

static void identify_file(const struct perf_reader *perf, struct record *record)
{
	struct mapping_record *mapping = &record->mapping;
	const char *path = g_str_has_prefix(mapping->path, KERNEL_DSO) ? KERNEL_DSO : mapping->path;
	const struct build_id *id = g_hash_table_lookup(perf->header.build_id_by_path, path);

	if (mapping->build_id.size)
		return;
	unskew_perf_survey_judge(&perf->survey, mapping);
	unskew_reader_date(&perf->reader, record->time ? perf->survey.last_time - record->time : 0,
			   mapping);
	mapping->id_by_path = id;
	if (id)
		mapping->build_id = *id;
}

/* perf ends a file with each event's total, which includes what the rings have reported. */
static void count_loss_once(struct perf_reader *perf, u32 type, struct record *record)
{
	if (type == PERF_RECORD_LOST) {
		perf->lost_samples += record->loss.count;
		record->loss.shared_ring = true;
	} else if (type == PERF_RECORD_LOST_SAMPLES && !record->time) {
		u64 counted = MIN(record->loss.count, perf->lost_samples);

		record->loss.count -= counted;
		perf->lost_samples -= counted;
	}
}

static bool parse(struct perf_reader *perf, const struct timed_record *timed)
{
	const struct perf_event_attr *attr = header_attr(&perf->header, timed->event);
	const struct perf_event_header *header = timed->raw.header;
	struct record *record = &perf->record;

	if (header->type == TOOL_RECORD_AUXTRACE)
		return perf->reader.info.trace.present && parse_trace(timed, record);
	unskew_perf_times_note(&perf->times, attr, header);
	if (header->type == PERF_RECORD_SAMPLE) {
		bool whole = unskew_perf_parse_sample(&perf->header, timed->event, header,
						      &perf->survey.deferred, perf->links,
						      &record->sample);

		record->type = RECORD_SAMPLE;
		unskew_perf_parse_origin(attr, header, record);
		perf->damaged += !whole;
		g_array_set_size(perf->reader.members, 0);
		if (whole)
			unskew_perf_members_find(perf->counters, &perf->header, header, record);
		return whole;
	}
	unskew_perf_deferred_forget(&perf->survey.deferred, header);
	if (!unskew_perf_parse_sideband(attr, header, record))
		return false;
	if (record->type == RECORD_MAPPING)
		identify_file(perf, record);
	else if (record->type == RECORD_LOSS)
		count_loss_once(perf, header->type, record);
	else if (record->type == RECORD_FORK && (header->misc & PERF_RECORD_MISC_FORK_EXEC))
		record->task.parent_pid = record->pid; /* an old task, whose own mappings follow */
	return true;
}

/* Makes the record that says that a loss began ahead of @timed, if one did. */
static bool mark_loss(struct perf_reader *perf, const struct timed_record *timed)
{
	const GArray *losses = perf->survey.losses;

	if (perf->losses_marked == losses->len ||
	    g_array_index(losses, u64, perf->losses_marked) >= timed->time)
		return false;
	perf->record = (struct record){
		.type = RECORD_LOSS,
		.cpu = NO_CPU,
		.time = g_array_index(losses, u64, perf->losses_marked++),
		.loss.kind = LOSS_SIDEBAND,
	};
	perf->held = timed;
	return true;
}

static bool give_times(struct perf_reader *perf)
{
	if (perf->times_given)
		return false;
	perf->times_given = true;
	perf->record = (struct record){ .type = RECORD_PMU_TIME,
					.cpu = NO_CPU,
					.pmu_time = unskew_perf_times_sum(&perf->times) };
	return perf->record.pmu_time.enabled;
}

static const struct record *perf_next(struct reader *reader, GError **error)
{
	struct perf_reader *perf = (struct perf_reader *)reader;

	while (!*error) {
		const struct timed_record *timed = g_steal_pointer(&perf->held);

		timed = timed ?: unskew_perf_order_pop(&perf->order);
		if (timed && (mark_loss(perf, timed) || parse(perf, timed)))
			return &perf->record;
		if (timed)
			continue;
		if (perf->ended)
			break;
		read_one(perf, error);
	}
	if (!*error && give_times(perf))
		return &perf->record;
	if (perf->survey.deferred.unjoined)
		unskew_reader_warn(
			reader,
			"%" PRIu64
			" samples lack their deferred user callchain, as the task exited, ran another program or was still in the kernel, or records were lost; record without 'defer' to have them all",
			perf->survey.deferred.unjoined);
	if (!perf->damaged || *error)
		return NULL;
	unskew_reader_warn(reader, "%" PRIu64 " damaged records were skipped", perf->damaged);
	perf->record = (struct record){ .type = RECORD_LOSS,
					.loss = { .kind = LOSS_CHUNKS, .count = perf->damaged } };
	perf->damaged = 0;
	return &perf->record;
}

static void perf_release(struct reader *reader)
{
	struct perf_reader *perf = (struct perf_reader *)reader;

	unskew_perf_order_clear(&perf->order);
	unskew_perf_times_clear(&perf->times);
	unskew_perf_survey_clear(&perf->survey);
	unskew_perf_ahead_free(perf->ahead);
	unskew_perf_input_free(perf->input);
	unskew_perf_directory_clear(&perf->directory);
	g_hash_table_unref(perf->counters);
	unskew_perf_header_clear(&perf->header);
}

/* A file-mode capture has its build-ids at the end, so one from a pipe has to be stored first. */
static bool spool(struct reader *reader, u64 header_size, GError **error)
{
	g_autofree char *path = NULL;
	int fd = g_file_open_tmp("unskew-XXXXXX", &path, error);
	ssize_t size = CAPTURE_MAGIC_SIZE + sizeof(header_size);
	char buffer[1 << 16] = PERF_MAGIC;

	if (fd < 0)
		return false;
	unlink(path);
	memcpy(buffer + CAPTURE_MAGIC_SIZE, &header_size, sizeof(header_size));
	while (size > 0 && write(fd, buffer, size) == size) {
		reader->size += size;
		size = unskew_reader_read(reader, buffer, sizeof(buffer), error);
	}
	if (size > 0)
		unskew_fail(error, "no room in %s for a copy of the input; name the file with -i",
			    g_get_tmp_dir());
	close(reader->fd);
	reader->fd = fd;
	return !size;
}

static bool start(struct perf_reader *perf, GError **error)
{
	struct reader *reader = &perf->reader;
	u64 header_size = 0, data_end = 0;

	if (unskew_reader_read(reader, &header_size, sizeof(header_size), error) < 0)
		return false;
	if (header_size != PERF_PIPE_HEADER_SIZE) {
		if (!reader->size && !spool(reader, header_size, error))
			return false;
		if (!unskew_perf_sections_read(&perf->header, &data_end, error))
			return false;
	}
	unskew_perf_survey_init(&perf->survey, reader, &perf->header, data_end);
	if (perf->header.is_directory) {
		if (!unskew_perf_directory_open(&perf->directory, &perf->header, data_end, error))
			return false;
	} else if (reader->size) {
		perf->ahead = unskew_perf_ahead_new(reader, data_end);
	} else {
		perf->input = unskew_perf_input_new(reader, data_end);
	}
	/* The tool's records, which complete the header, come before the first timed one. */
	while (!perf->ended && !perf->order.newest && perf->order.head == perf->order.ready)
		read_one(perf, error);
	return !*error;
}

struct reader *unskew_perf_open(int fd, GError **error)
{
	struct perf_reader *perf = unskew_reader_new(sizeof(*perf), fd);

	perf->reader.next = perf_next;
	perf->reader.release = perf_release;
	perf->reader.info.from_perf = true;
	unskew_perf_header_init(&perf->header, &perf->reader);
	unskew_perf_order_init(&perf->order);
	unskew_perf_times_init(&perf->times);
	perf->counters = unskew_perf_counters_new();
	if (start(perf, error))
		return &perf->reader;
	unskew_reader_close(&perf->reader);
	return NULL;
}
