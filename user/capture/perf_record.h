/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's perf records, from a ring or a file. Each must be whole: header->size bytes. */
#ifndef UNSKEW_CAPTURE_PERF_RECORD_H
#define UNSKEW_CAPTURE_PERF_RECORD_H

#include <linux/perf_event.h>

#include "capture/cursor.h"
#include "capture/record.h"

static inline struct cursor perf_record_body(const struct perf_event_header *header)
{
	return (struct cursor){ (const u8 *)(header + 1), header->size - sizeof(*header), false };
}

/* Sets @record's pid, tid, CPU and time, from a sample's start or another record's end. */
void unskew_perf_parse_origin(const struct perf_event_attr *attr,
			      const struct perf_event_header *header, struct record *record);
/* Finds the ID of the event that made a record, given any event of the same file. */
bool unskew_perf_parse_id(const struct perf_event_attr *attr,
			  const struct perf_event_header *header, u64 *id);
/*
 * Returns false for a malformed record and for one of no use here, such as a data mapping.
 * PERF_RECORD_LOST counts as lost samples if the event samples, else as lost sideband.
 */
bool unskew_perf_parse_sideband(const struct perf_event_attr *attr,
				const struct perf_event_header *header, struct record *record);

#endif
