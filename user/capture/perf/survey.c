// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "base/parse.h"
#include "base/sorted.h"
#include "capture/perf/directory.h"
#include "capture/perf/survey.h"

/* Past this, further paths and losses are not noted; the machine's own limit is near by then. */
#define MAX_NOTED (64U << 20)
#define PATH_COST 128
#define MISC_LOST_TO_BPF BIT(15) /* samples that a filter dropped on purpose */

struct last_file {
	u64 time;
	u64 device;
	u64 inode;
	u32 generation;
	bool several_devices;
};

/* The records that perf took from one ring in one go. */
struct batch {
	u64 size;
	u64 end_time;
};

struct pass {
	struct perf_survey *survey;
	struct perf_header header; /* a pipe-mode file brings its own */
	const struct perf_header *events;
	u64 *cpu_times; /* of each CPU's last record */
	struct batch batch;
	struct batch largest; /* since the last loss */
	u64 reported; /* lost records that a ring has reported, and no total has counted yet */
	u64 noted; /* bytes */
};

static void end_batch(struct pass *pass)
{
	if (pass->batch.size >= pass->largest.size)
		pass->largest = pass->batch;
	pass->batch = (struct batch){};
}

/*
 * A ring reports a loss with its next record, which can be much later, while the task that lost a
 * mapping runs on elsewhere. The loss began after the ring's last record. Where records do not name
 * their CPU, the full ring is taken to be the one that gave the largest batch.
 */
static void note_loss(struct pass *pass, u32 cpu)
{
	u64 time;

	end_batch(pass);
	time = cpu < MAX_CPUS && pass->cpu_times[cpu] ? pass->cpu_times[cpu] :
							pass->largest.end_time;
	if (time && pass->noted < MAX_NOTED) {
		g_array_append_val(pass->survey->losses, time);
		pass->noted += 2 * sizeof(time);
	}
	pass->largest = (struct batch){};
}

/* perf ends a file with each event's total, which alone shows a loss that no record followed. */
static void note_total(struct pass *pass, u64 count)
{
	if (count > pass->reported)
		note_loss(pass, NO_CPU);
	pass->reported -= MIN(count, pass->reported);
}

static void note_mapping(struct pass *pass, const struct record *record)
{
	const struct mapping_record *mapping = &record->mapping;
	struct last_file *last = g_hash_table_lookup(pass->survey->paths, mapping->path);

	if (!mapping->inode || (!last && pass->noted >= MAX_NOTED))
		return;
	if (!last) {
		last = g_new0(struct last_file, 1);
		last->device = mapping->device;
		g_hash_table_insert(pass->survey->paths, g_strdup(mapping->path), last);
		pass->noted += PATH_COST + strlen(mapping->path);
	}
	last->several_devices |= last->device != mapping->device;
	if (record->time >= last->time)
		*last = (struct last_file){ record->time, mapping->device, mapping->inode,
					    mapping->generation, last->several_devices };
}

static void note_record(struct pass *pass, const struct perf_event_header *header)
{
	int event = unskew_perf_header_event_of(pass->events, header);
	struct record record;

	if (event < 0)
		return;
	unskew_perf_deferred_note(&pass->survey->deferred, header_attr(pass->events, event),
				  header);
	if (unskew_perf_parse_sideband(header_attr(pass->events, event), header, &record)) {
		if (record.type == RECORD_MAPPING) {
			note_mapping(pass, &record);
		} else if (header->type == PERF_RECORD_LOST) {
			note_loss(pass, record.cpu);
			pass->reported += record.loss.count;
		} else if (header->type == PERF_RECORD_LOST_SAMPLES && !record.time &&
			   !(header->misc & MISC_LOST_TO_BPF)) {
			note_total(pass, record.loss.count);
		}
	}
	if (!record.time || record.time == UINT64_MAX)
		return;
	if (record.time < pass->batch.end_time)
		end_batch(pass);
	pass->batch = (struct batch){ pass->batch.size + header->size, record.time };
	if (record.cpu < MAX_CPUS)
		pass->cpu_times[record.cpu] = record.time;
	pass->survey->last_time = MAX(pass->survey->last_time, record.time);
}

static void read_all(struct pass *pass, struct perf_input *input)
{
	struct raw_record raw;

	while (unskew_perf_input_next(input, &raw, NULL)) {
		if (raw.header->type == TOOL_RECORD_FINISHED_ROUND)
			end_batch(pass);
		else if (raw.header->type == TOOL_RECORD_ATTR)
			unskew_perf_header_note(&pass->header, raw.header);
		else if (raw.header->type < TOOL_RECORD_ATTR)
			note_record(pass, raw.header);
	}
}

static void read_file(struct pass *pass, struct reader *reader, u64 end)
{
	struct perf_input *input = unskew_perf_input_new(reader, end);

	read_all(pass, input);
	unskew_perf_input_free(input);
}

/* Each part is one ring. A loss that only the head's totals show may be behind the end of any. */
static void read_directory(struct pass *pass, struct reader *head, u64 end)
{
	g_autoptr(GPtrArray) parts = unskew_perf_parts_open(head, end, NULL);
	struct batch earliest = { UINT64_MAX, 0 };

	for (guint i = 0; parts && i < parts->len; i++) {
		pass->batch = (struct batch){};
		pass->largest = i + 1 < parts->len ? pass->batch : earliest;
		read_all(pass, ((struct perf_part *)parts->pdata[i])->input);
		if (!earliest.end_time ||
		    (pass->batch.end_time && pass->batch.end_time < earliest.end_time))
			earliest.end_time = pass->batch.end_time;
	}
}

void unskew_perf_survey_init(struct perf_survey *survey, struct reader *reader,
			     const struct perf_header *header, u64 end)
{
	struct pass pass = { .survey = survey };
	struct reader *second;

	*survey = (struct perf_survey){
		.losses = g_array_new(FALSE, FALSE, sizeof(u64)),
		.paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
	};
	unskew_perf_deferred_init(&survey->deferred);
	if (!reader->size)
		return;
	/* The pass has a reader of its own: the real one will meet the same damage, and report it. */
	second = unskew_reader_twin(reader);
	unskew_perf_header_init(&pass.header, second);
	pass.events = header->attrs->len ? header : &pass.header;
	pass.cpu_times = g_new0(u64, MAX_CPUS);
	(header->is_directory ? read_directory : read_file)(&pass, second, end);
	g_array_sort(survey->losses, sorted_compare_u64);

	g_free(pass.cpu_times);
	unskew_perf_header_clear(&pass.header);
	unskew_reader_close(second);
	lseek(reader->fd, (off_t)reader->position, SEEK_SET);
}

void unskew_perf_survey_clear(struct perf_survey *survey)
{
	if (survey->losses)
		unskew_perf_deferred_clear(&survey->deferred);
	g_clear_pointer(&survey->losses, g_array_unref);
	g_clear_pointer(&survey->paths, g_hash_table_unref);
}

void unskew_perf_survey_judge(const struct perf_survey *survey, struct mapping_record *mapping)
{
	const struct last_file *last = g_hash_table_lookup(survey->paths, mapping->path);

	if (!last || !mapping->inode)
		return;
	mapping->shared_path = last->several_devices;
	/* perf makes up the records of tasks that were already running, and gives them no generation. */
	mapping->superseded = !last->several_devices && (last->inode != mapping->inode ||
							 (last->generation && mapping->generation &&
							  last->generation != mapping->generation));
}
