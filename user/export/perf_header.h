/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a perf.data has around its records: the events before them, and the features behind. */
#ifndef UNSKEW_EXPORT_PERF_HEADER_H
#define UNSKEW_EXPORT_PERF_HEADER_H

#include <stdio.h>

#include "decode/decoder.h"

/* Where the records can start, in a file with so many events. */
u64 unskew_perf_header_size(u32 nr_events);
/*
 * Finishes a @file that has its records from @offset up to its position: the features go behind
 * them, and the header and the events to its start.
 */
void unskew_perf_header_write(FILE *file, u64 offset, const struct decoder *decoder);

#endif
