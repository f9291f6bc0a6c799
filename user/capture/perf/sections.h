/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the header of a perf.data that is not in pipe mode: in sections, around the data. */
#ifndef UNSKEW_CAPTURE_PERF_SECTIONS_H
#define UNSKEW_CAPTURE_PERF_SECTIONS_H

#include "capture/perf/header.h"

/* Fills in @header, and leaves its reader at the data, which ends at *@data_end. */
bool unskew_perf_sections_read(struct perf_header *header, u64 *data_end, GError **error);

#endif
