/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_CAPTURE_PERF_PERF_H
#define UNSKEW_CAPTURE_PERF_PERF_H

#include "capture/perf/format.h"
#include "capture/reader.h"

/* Takes over @fd, from which the magic has been read. */
struct reader *unskew_perf_open(int fd, GError **error);

#endif
