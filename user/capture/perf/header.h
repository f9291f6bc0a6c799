/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a perf.data says about itself: in its header, or in pipe mode, in records. */
#ifndef UNSKEW_CAPTURE_PERF_HEADER_H
#define UNSKEW_CAPTURE_PERF_HEADER_H

#include "capture/perf/format.h"
#include "capture/reader.h"

struct perf_header {
	struct reader *reader;
	GArray *attrs; /* of struct perf_event_attr, one for each of reader->info.events */
	GHashTable *event_by_id;
	GHashTable *build_id_by_path;
	bool foreign; /* not x86-64, so its registers mean nothing here */
	bool adaptive_pebs;
	bool is_directory;
};

static inline const struct perf_event_attr *header_attr(const struct perf_header *header, u32 event)
{
	return &g_array_index(header->attrs, struct perf_event_attr, event);
}

void unskew_perf_header_init(struct perf_header *header, struct reader *reader);
void unskew_perf_header_clear(struct perf_header *header);
/* @bytes are a struct perf_event_attr of any @size. */
void unskew_perf_header_add_event(struct perf_header *header, const void *bytes, u64 size,
				  struct cursor ids);
void unskew_perf_header_add_feature(struct perf_header *header, u64 feature, struct cursor *in);
/* Learns from one of the tool's own records. */
void unskew_perf_header_note(struct perf_header *header, const struct perf_event_header *record);
/* -1 if the file has none. */
int unskew_perf_header_event_with_id(const struct perf_header *header, u64 id);
/* The index of the event that made a kernel record; -1 if the file has no such event. */
int unskew_perf_header_event_of(const struct perf_header *header,
				const struct perf_event_header *record);

#endif
