/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sorts the fields of a perf sample by the instant that each describes. */
#ifndef UNSKEW_CAPTURE_PERF_PERF_SAMPLE_H
#define UNSKEW_CAPTURE_PERF_PERF_SAMPLE_H

#include "capture/perf/deferred.h"
#include "capture/perf/header.h"

/* A sample's own, and a deferred one. */
#define MAX_PERF_CHAIN (2UL * UINT16_MAX / sizeof(u64))

/* @links is room for MAX_PERF_CHAIN links. Returns false for a malformed record. */
bool unskew_perf_parse_sample(const struct perf_header *file, u32 event,
			      const struct perf_event_header *header,
			      struct perf_deferred *deferred, struct chain_link *links,
			      struct sample *sample);

#endif
