/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Has a second core map, cut and unpack a perf.data's next records, while the last are decoded. */
#ifndef UNSKEW_CAPTURE_PERF_AHEAD_H
#define UNSKEW_CAPTURE_PERF_AHEAD_H

#include "capture/perf/perf_input.h"

struct perf_ahead;

/* These three are like those of perf_input.h, but for a regular file only. */
struct perf_ahead *unskew_perf_ahead_new(struct reader *reader, u64 end);
void unskew_perf_ahead_free(struct perf_ahead *ahead);
/* The record is in the mapped file or on the heap, and in that case the caller frees it. */
bool unskew_perf_ahead_next(struct perf_ahead *ahead, struct raw_record *raw, GError **error);

#endif
