/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Cuts the data of a perf.data into raw records, and unpacks the compressed ones. */
#ifndef UNSKEW_CAPTURE_PERF_PERF_INPUT_H
#define UNSKEW_CAPTURE_PERF_PERF_INPUT_H

#include "capture/perf/format.h"
#include "capture/reader.h"

/* The bytes that ahead.h reads in one go. The pages of the last few such batches stay mapped. */
#define PERF_INPUT_BATCH (4U << 20)
/* Each header would be a wait for memory, so it is fetched this many records earlier. */
#define PERF_INPUT_PREFETCH 3

enum raw_place {
	RAW_IN_BUFFER, /* which the next record reuses */
	RAW_IN_FILE,
	RAW_ON_HEAP,
};

struct raw_record {
	const struct perf_event_header *header;
	u32 size; /* with the payload that follows some records */
	enum raw_place place;
};

/* Makes it last until raw_record_drop(). */
static inline void raw_record_keep(struct raw_record *raw)
{
	if (raw->place == RAW_IN_BUFFER)
		*raw = (struct raw_record){ g_memdup2(raw->header, raw->size), raw->size,
					    RAW_ON_HEAP };
}

static inline void raw_record_drop(struct raw_record *raw)
{
	if (raw->place == RAW_ON_HEAP)
		g_free((void *)raw->header);
	*raw = (struct raw_record){};
}

struct perf_input;

/* Reads from @reader's position to the offset @end; to the end of the file if that is 0. */
struct perf_input *unskew_perf_input_new(struct reader *reader, u64 end);
void unskew_perf_input_free(struct perf_input *input);
/* Then it has no more need of the reader's descriptor. */
bool unskew_perf_input_is_mapped(const struct perf_input *input);
/* Returns false at the end, or with @error set. Damage ends the data early, with a warning. */
bool unskew_perf_input_next(struct perf_input *input, struct raw_record *raw, GError **error);

#endif
