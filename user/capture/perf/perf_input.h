/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Cuts the data of a perf.data into raw records, and unpacks the compressed ones. */
#ifndef UNSKEW_CAPTURE_PERF_PERF_INPUT_H
#define UNSKEW_CAPTURE_PERF_PERF_INPUT_H

#include "capture/perf/format.h"
#include "capture/reader.h"

struct raw_record {
	const struct perf_event_header *header;
	size_t size; /* with the payload that follows some records */
	bool lasting; /* it lies in the mapped file, not in a buffer that the next record reuses */
};

struct perf_input;

/* Reads from @reader's position to the offset @end; to the end of the file if that is 0. */
struct perf_input *unskew_perf_input_new(struct reader *reader, u64 end);
void unskew_perf_input_free(struct perf_input *input);
/* Then it has no more need of the reader's descriptor. */
bool unskew_perf_input_is_mapped(const struct perf_input *input);
/* Returns false at the end, or with @error set. Damage ends the data early, with a warning. */
bool unskew_perf_input_next(struct perf_input *input, struct raw_record *raw, GError **error);

#endif
