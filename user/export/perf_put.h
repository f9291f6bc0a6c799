/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Appends the fields of a perf.data. */
#ifndef UNSKEW_EXPORT_PERF_PUT_H
#define UNSKEW_EXPORT_PERF_PUT_H

#include "base/append.h"
#include "capture/perf/format.h"
#include "capture/record.h"

#define MAX_NAME 4095
/* What each sample holds. An event's identifier is its index plus one. */
#define DATA_FIELDS (PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC)
#define SAMPLE_FIELDS                                                                   \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN)

#define put(out, value) append_bytes(out, (const char *)&(value), sizeof(value))

static inline void put_u32(GString *out, u32 value)
{
	put(out, value);
}

static inline void put_u64(GString *out, u64 value)
{
	put(out, value);
}

static inline u32 padded_size(const char *text, u32 alignment)
{
	return strnlen(text, MAX_NAME) / alignment * alignment + alignment;
}

static inline void put_padded(GString *out, const char *text, u32 alignment)
{
	gsize end = out->len + padded_size(text, alignment);

	g_string_append_len(out, text, strnlen(text, MAX_NAME));
	while (out->len < end)
		g_string_append_c(out, 0);
}

static inline gsize begin_record(GString *out, u32 type, u16 misc)
{
	struct perf_event_header header = { type, misc, 0 };

	put(out, header);
	return out->len - sizeof(header);
}

static inline void end_record(GString *out, gsize start)
{
	u16 size = out->len - start;

	memcpy(out->str + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

/* Who took a sample, and when. In a sample that has @data, its address comes in between. */
static inline void put_origin(GString *out, const struct record *sample,
			      const struct data_access *data)
{
	put_u32(out, sample->pid);
	put_u32(out, sample->tid);
	put_u64(out, sample->time);
	if (data)
		put_u64(out, data->address);
	put_u64(out, sample->cpu == NO_CPU ? 0 : sample->cpu);
}

/* Ends a record that is no sample. It gets the task and the time of @sample, and the first event. */
static inline void end_sideband(GString *out, gsize start, const struct record *sample)
{
	put_origin(out, sample, NULL);
	put_u64(out, 1);
	end_record(out, start);
}

#endif
