// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/job.h"
#include "capture/perf/ahead.h"

/* The first is read while nothing else can be done, so it is small. */
#define FIRST_BATCH (256U << 10)

struct batch {
	GArray *records; /* of struct raw_record */
	u64 position; /* in the file, behind the last */
	bool is_last;
};

struct perf_ahead {
	struct reader *reader;
	struct batch current;
	guint given; /* of its records */

	/* These belong to the job while it runs. The input reports to a reader of its own. */
	struct job job;
	struct reader *own_reader;
	struct perf_input *input;
	struct batch next;
	size_t batch_size;
	GError *error;
};

static void read_batch(void *data)
{
	struct perf_ahead *ahead = data;
	struct batch *batch = &ahead->next;
	struct raw_record raw;

	for (size_t size = 0; size < ahead->batch_size; size += sizeof(raw) + raw.size) {
		batch->is_last = !unskew_perf_input_next(ahead->input, &raw, &ahead->error);
		if (batch->is_last)
			break;
		raw_record_keep(&raw);
		g_array_append_val(batch->records, raw);
	}
	batch->position = ahead->own_reader->position;
	ahead->batch_size = MIN(4 * ahead->batch_size, PERF_INPUT_BATCH);
}

struct perf_ahead *unskew_perf_ahead_new(struct reader *reader, u64 end)
{
	struct perf_ahead *ahead = g_new0(struct perf_ahead, 1);

	ahead->reader = reader;
	ahead->own_reader = unskew_reader_twin(reader);
	ahead->input = unskew_perf_input_new(ahead->own_reader, end);
	ahead->current.records = g_array_new(FALSE, FALSE, sizeof(struct raw_record));
	ahead->next.records = g_array_new(FALSE, FALSE, sizeof(struct raw_record));
	ahead->batch_size = FIRST_BATCH;
	read_batch(ahead);
	return ahead;
}

static void drop_records(GArray *records, guint first)
{
	for (guint i = first; i < records->len; i++)
		raw_record_drop(&g_array_index(records, struct raw_record, i));
	g_array_unref(records);
}

void unskew_perf_ahead_free(struct perf_ahead *ahead)
{
	if (!ahead)
		return;
	unskew_job_wait(&ahead->job);
	drop_records(ahead->current.records, ahead->given);
	drop_records(ahead->next.records, 0);
	g_clear_error(&ahead->error);
	unskew_perf_input_free(ahead->input);
	unskew_reader_close(ahead->own_reader);
	g_free(ahead);
}

static void take_batch(struct perf_ahead *ahead)
{
	GArray *used = g_array_set_size(ahead->current.records, 0);

	unskew_job_wait(&ahead->job);
	ahead->current = ahead->next;
	ahead->next.records = used;
	ahead->given = 0;
	ahead->reader->position = ahead->current.position;
	if (!ahead->current.is_last)
		unskew_job_start(&ahead->job, read_batch, ahead);
}

bool unskew_perf_ahead_next(struct perf_ahead *ahead, struct raw_record *raw, GError **error)
{
	const GPtrArray *warnings;

	while (ahead->given == ahead->current.records->len && !ahead->current.is_last)
		take_batch(ahead);
	if (ahead->given < ahead->current.records->len) {
		*raw = g_array_index(ahead->current.records, struct raw_record, ahead->given++);
		if (ahead->current.records->len - ahead->given > PERF_INPUT_PREFETCH)
			prefetch(g_array_index(ahead->current.records, struct raw_record,
					       ahead->given + PERF_INPUT_PREFETCH)
					 .header);
		return true;
	}
	/* Each of the input's warnings and errors is about what has ended it. */
	warnings = ahead->own_reader->warnings;
	for (guint i = 0; i < warnings->len; i++)
		unskew_reader_warn(ahead->reader, "%s", (char *)warnings->pdata[i]);
	if (ahead->error)
		g_propagate_error(error, g_steal_pointer(&ahead->error));
	return false;
}
