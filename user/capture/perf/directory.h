/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The directory of perf record --threads. Its head is a perf.data with the header and the tool's own
 * records. Each ring's records are in a further file, with no header and no rounds.
 */
#ifndef UNSKEW_CAPTURE_PERF_DIRECTORY_H
#define UNSKEW_CAPTURE_PERF_DIRECTORY_H

#include "capture/perf/header.h"
#include "capture/perf/perf_input.h"

struct perf_part {
	struct reader *reader;
	struct perf_input *input;
	u32 number;
	struct raw_record raw; /* its next record */
	u64 time;
};

struct perf_directory {
	const struct perf_header *header;
	GPtrArray *parts; /* NULL unless the capture is a directory */
	GSequence *waiting; /* the parts, by the time of their next records */
	struct perf_part *current; /* whose record was given last */
	u64 given;
};

/* The rings' files that are not empty, and last the head, from its position to the offset @end. */
GPtrArray *unskew_perf_parts_open(const struct reader *head, u64 end, GError **error);

/* Merges the parts by time, into a stream like that of one file. */
bool unskew_perf_directory_open(struct perf_directory *directory, const struct perf_header *header,
				u64 end, GError **error);
void unskew_perf_directory_clear(struct perf_directory *directory);
bool unskew_perf_directory_next(struct perf_directory *directory, struct raw_record *raw,
				GError **error);

#endif
