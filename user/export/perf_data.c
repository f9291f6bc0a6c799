// SPDX-License-Identifier: GPL-2.0-or-later
/* A thread's name is written when a sample first needs it, with that sample's time. */
#include "base/append.h"
#include "export/perf_data.h"
#include "export/perf_header.h"
#include "export/perf_mappings.h"
#include "export/perf_put.h"

/* A record's size is 16 bits, and a frame may need a context mark as well. */
#define MAX_EXPORTED_FRAMES 4000
#define SAMPLES_PER_ROUND 4096
/* Room ahead of the data, for events that a pipe or a trace adds on the way. */
#define LATE_EVENTS 64

/* A thread's name as the reader has it, from @time on. */
struct known_comm {
	const char *name;
	u64 time;
};

struct writer {
	FILE *file;
	struct decoder *decoder;
	GString *out;
	struct record origin; /* the last sample, for its task, CPU and time */
	GHashTable *comms; /* of struct known_comm, by tid */
	struct perf_mappings mappings;
	u64 stacks_cut;
	u64 unplaced;
};

static void put_comm(struct writer *writer)
{
	const struct record *record = writer->decoder->record;
	const struct known_comm now = { writer->decoder->thread->comm, record->time };
	const struct known_comm *last =
		g_hash_table_lookup(writer->comms, GUINT_TO_POINTER(record->tid));
	gsize start;

	/* Samples made from a trace come late, and may be older than what was written for others. */
	if (!now.name || (last && !strcmp(last->name, now.name) && last->time <= now.time))
		return;
	g_hash_table_insert(writer->comms, GUINT_TO_POINTER(record->tid),
			    g_memdup2(&now, sizeof(now)));
	start = begin_record(writer->out, PERF_RECORD_COMM, 0);
	put_u32(writer->out, record->pid);
	put_u32(writer->out, record->tid);
	put_padded(writer->out, now.name, sizeof(u64));
	end_sideband(writer->out, start, record);
}

static void put_context(struct writer *writer)
{
	const struct decoder *decoder = writer->decoder;

	put_comm(writer);
	unskew_perf_mappings_put_kernel(writer->out, &writer->mappings, decoder);
	if (decoder->thread->space != decoder->machine->kernel_space)
		unskew_perf_mappings_put_user(writer->out, &writer->mappings, decoder);
	else if (decoder->record->sample.flags & SAMPLE_SYNTHESIZED)
		writer->unplaced++;
}

static void put_callchain(GString *out, const struct stack *stack)
{
	gsize start = out->len;
	u64 context = 0, count;

	put_u64(out, 0);
	for (u32 i = 0; i < MIN(stack->nr, MAX_EXPORTED_FRAMES); i++) {
		u64 ip = stack->frames[i].source == SOURCE_SKEW ? SKEW_ADDRESS :
								  stack->frames[i].ip;
		u64 mode = is_kernel_address(ip) ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;

		/* A broken frame may hold what perf takes for a mark. */
		ip = MIN(ip, PERF_CONTEXT_MAX - 1);
		if (mode != context)
			put_u64(out, context = mode);
		put_u64(out, ip);
	}
	count = (out->len - start) / sizeof(u64) - 1;
	memcpy(out->str + start, &count, sizeof(count));
}

static void put_sample(struct writer *writer)
{
	const struct decoder *decoder = writer->decoder;
	const struct sample *sample = &decoder->record->sample;
	const struct data_access *data = decoder->event->data ? &sample->data : NULL;
	GString *out = writer->out;
	gsize start = begin_record(out, PERF_RECORD_SAMPLE,
				   is_kernel_address(sample->ip) ? PERF_RECORD_MISC_KERNEL :
								   PERF_RECORD_MISC_USER);

	put_u64(out, sample->event + 1);
	put_u64(out, sample->ip);
	put_origin(out, decoder->record, data);
	put_u64(out, sample->period);
	put_callchain(out, &decoder->stack);
	if (data) {
		put_u64(out, data->latency);
		put_u64(out, data->source);
	}
	end_record(out, start);
	writer->stacks_cut += decoder->stack.nr > MAX_EXPORTED_FRAMES;
}

static void put_losses(struct writer *writer, u64 count)
{
	gsize start = begin_record(writer->out, PERF_RECORD_LOST_SAMPLES, 0);

	put_u64(writer->out, count);
	end_sideband(writer->out, start, &writer->origin);
}

static void flush(struct writer *writer)
{
	fwrite(writer->out->str, 1, writer->out->len, writer->file);
	g_string_truncate(writer->out, 0);
}

static void write_data(struct writer *writer, GError **error)
{
	const struct totals *totals = &writer->decoder->totals;
	/* A round promises perf that nothing much older follows. */
	bool ordered = !writer->decoder->options->trace.period;
	u64 lost = 0;

	while (!ferror(writer->file) && unskew_decoder_next(writer->decoder, error)) {
		ordered &= writer->decoder->record->time >= writer->origin.time;
		writer->origin = *writer->decoder->record;
		put_context(writer);
		if (totals->losses[LOSS_SAMPLES] > lost)
			put_losses(writer, totals->losses[LOSS_SAMPLES] - lost);
		lost = totals->losses[LOSS_SAMPLES];
		put_sample(writer);
		if (ordered && !(totals->samples % SAMPLES_PER_ROUND))
			end_record(writer->out,
				   begin_record(writer->out, TOOL_RECORD_FINISHED_ROUND, 0));
		if (writer->out->len >= OUTPUT_BATCH)
			flush(writer);
	}
	if (totals->losses[LOSS_SAMPLES] > lost)
		put_losses(writer, totals->losses[LOSS_SAMPLES] - lost);
	/* perf takes a file without data for one that was never finished. */
	end_record(writer->out, begin_record(writer->out, TOOL_RECORD_FINISHED_ROUND, 0));
	flush(writer);
}

static void warn(const struct writer *writer)
{
	struct reader *reader = writer->decoder->reader;

	if (writer->stacks_cut)
		unskew_reader_warn(reader,
				   "%" PRIu64
				   " stacks were cut to fit perf's records, at %u frames",
				   writer->stacks_cut, MAX_EXPORTED_FRAMES);
	if (writer->unplaced)
		unskew_reader_warn(
			reader,
			"%" PRIu64
			" samples made from the trace are in code that was then unmapped, so perf may not name them; export --to folded does",
			writer->unplaced);
}

void unskew_perf_data_write(FILE *file, struct decoder *decoder, GError **error)
{
	g_autoptr(GHashTable) comms = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GString) out = g_string_new(NULL);
	struct writer writer = { file, decoder, out, .comms = comms };
	u32 max_events = decoder->reader->info.events->len + LATE_EVENTS;
	u64 offset = unskew_perf_header_size(max_events);

	fseeko(file, (off_t)offset, SEEK_SET);
	unskew_perf_mappings_init(&writer.mappings);
	write_data(&writer, error);
	unskew_perf_mappings_clear(&writer.mappings);
	warn(&writer);
	if (decoder->reader->info.events->len <= max_events)
		unskew_perf_header_write(file, offset, decoder);
	else if (!*error)
		unskew_fail(
			error,
			"the pipe names too many events late; save it with 'perf inject -o FILE' first");
}
