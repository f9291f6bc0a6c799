/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ordinary perf events of one kind on one CPU, which all write to one buffer. */
#ifndef UNSKEW_RECORDER_STREAM_H
#define UNSKEW_RECORDER_STREAM_H

#include <linux/perf_event.h>

#include "base/base.h"

struct stream {
	const struct perf_event_attr *attr;
	u32 cpu;
	u32 size;
	u32 aux_size; /* 0 for no AUX area */
	bool held; /* its events do not start until it is first enabled */
	bool aux_overwrite;

	GArray *fds; /* of int; the first owns the buffer */
	struct perf_event_mmap_page *page; /* NULL while there is no event */
	u8 *aux;
	u64 head; /* as last looked at */
	u64 tail;
	/* Records that end in this stretch left so little room that the next may have been lost. */
	u64 crowded_from;
	u64 crowded_to;
	void *unwrapped; /* a copy of a record that runs past the buffer's end */
	bool hung_up; /* the first event's task is gone, so poll() would never sleep */
};

/* Adds an event for the thread @tid, or with -1 for the whole CPU. Returns 0 or an errno. */
int unskew_stream_add(struct stream *stream, int tid, bool inherit);
/* Closes all events but the first @keep. With none left, the buffer goes too. */
void unskew_stream_truncate(struct stream *stream, unsigned int keep);
void unskew_stream_enable(struct stream *stream, bool enable);

/* These work as their namesakes in ring.h do. */
void unskew_stream_refresh(struct stream *stream);
const struct perf_event_header *unskew_stream_peek(struct stream *stream);
/*
 * Returns whether records may be missing after this one, because the buffer was nearly full. The
 * kernel reports a loss only with its next record, which may never come.
 */
bool unskew_stream_consume(struct stream *stream);

static inline unsigned int stream_nr_events(const struct stream *stream)
{
	return stream->fds ? stream->fds->len : 0;
}

#endif
