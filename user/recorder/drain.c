// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/perf_record.h"
#include "recorder/drain.h"

#define NO_RECORD UINT64_MAX

enum source_kind {
	SOURCE_SIDEBAND,
	SOURCE_TRACE,
	SOURCE_SAMPLES,
};

/* A buffer, whose own records are in order. */
struct source {
	enum source_kind kind;
	struct session_cpu *cpu;
	struct ring *ring; /* for samples */
	u32 pid; /* of its last sample in this round, or 0 */
	u64 time; /* of its oldest record */
};

static struct stream *stream_of(const struct source *source)
{
	return source->kind == SOURCE_TRACE ? &source->cpu->trace.stream : &source->cpu->sideband;
}

static u64 oldest_time(const struct source *source)
{
	const struct perf_event_header *header;
	const struct unskew_sample *sample;
	struct record origin;

	if (source->kind == SOURCE_SAMPLES) {
		sample = unskew_ring_peek(source->ring);
		return sample ? sample->time : NO_RECORD;
	}
	header = unskew_stream_peek(stream_of(source));
	if (!header)
		return NO_RECORD;
	unskew_perf_parse_origin(stream_of(source)->attr, header, &origin);
	return origin.time;
}

static void store_sample(const struct drain *drain, struct source *source)
{
	struct record record;

	unskew_ring_read(source->ring, &record);
	if (drain->kernel)
		unskew_kernel_store_for(drain->kernel, &record);
	unskew_jit_watch_note(drain->jits, &record);
	if (record.pid && record.pid != source->pid)
		g_hash_table_add(drain->sampled, GUINT_TO_POINTER(record.pid));
	source->pid = record.pid;
	unskew_output_add(drain->output, &record);
	unskew_ring_consume(source->ring);
}

static void store_perf_record(const struct drain *drain, const struct source *source)
{
	struct stream *stream = stream_of(source);
	const struct perf_event_header *header = unskew_stream_peek(stream);
	struct record record = {};

	if (unskew_perf_parse_sideband(stream->attr, header, &record)) {
		if (record.type == RECORD_MAPPING) {
			unskew_binaries_add_mapping(drain->binaries, &record);
		} else {
			unskew_jit_watch_note(drain->jits, &record);
			unskew_output_add(drain->output, &record);
		}
	}
	if (source->kind == SOURCE_TRACE &&
	    (header->type == PERF_RECORD_AUX || header->type == PERF_RECORD_LOST))
		unskew_trace_note(&source->cpu->trace, header, source->time, drain->output);
	if (unskew_stream_consume(stream) && source->kind == SOURCE_SIDEBAND) {
		record = (struct record){ RECORD_LOSS, .cpu = stream->cpu,
					  .loss.kind = LOSS_SIDEBAND };
		unskew_output_add(drain->output, &record);
	}
}

/* For samples alone a change can wait until the next one. A trace runs through it at once. */
static void store_changes_for_trace(const struct drain *drain, u64 time)
{
	if (drain->session->options->pt_kernel)
		unskew_kernel_store_changes(drain->kernel, time);
}

/* Returns how many sources that adds to the list: one if it has records before @until. */
static size_t offer(struct source *slot, struct source source, u64 until)
{
	*slot = source;
	slot->time = oldest_time(slot);
	return slot->time < until;
}

static size_t find_sources(struct session *session, struct source *sources, u64 until)
{
	size_t nr = 0;

	for (unsigned int i = 0; i < session->nr_cpus; i++) {
		struct session_cpu *cpu = &session->cpus[i];

		unskew_stream_refresh(&cpu->sideband);
		unskew_stream_refresh(&cpu->trace.stream);
		for (enum source_kind kind = 0; kind < SOURCE_SAMPLES; kind++)
			nr += offer(&sources[nr], (struct source){ .kind = kind, .cpu = cpu },
				    until);
		for (u32 event = 0; event < session->nr_samplers && cpu_is_sampled(cpu); event++) {
			struct source source = { .kind = SOURCE_SAMPLES,
						 .ring = &cpu->rings[event] };

			unskew_ring_refresh(source.ring);
			nr += offer(&sources[nr], source, until);
		}
	}
	return nr;
}

void unskew_drain_until(const struct drain *drain, u64 until)
{
	struct session *session = drain->session;
	g_autofree struct source *sources = g_new(
		struct source, (size_t)(SOURCE_SAMPLES + session->nr_samplers) * session->nr_cpus);
	size_t nr = find_sources(session, sources, until);

	while (nr) {
		struct source *next = sources;

		for (size_t i = 1; i < nr; i++) {
			if (sources[i].time < next->time)
				next = &sources[i];
		}
		store_changes_for_trace(drain, next->time);
		if (next->kind == SOURCE_SAMPLES)
			store_sample(drain, next);
		else
			store_perf_record(drain, next);
		next->time = oldest_time(next);
		if (next->time >= until)
			*next = sources[--nr];
	}
	store_changes_for_trace(drain, until);
	for (unsigned int i = 0; i < session->nr_cpus; i++)
		unskew_trace_drain(&session->cpus[i].trace, until, drain->output);
}
