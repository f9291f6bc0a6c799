/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A capture's traces, sorted into one temporary file for each stream. In the capture a trace lies
 * behind the samples that it explains, by any distance, so it is read out in a pass of its own.
 */
#ifndef UNSKEW_CAPTURE_TRACE_STORE_H
#define UNSKEW_CAPTURE_TRACE_STORE_H

#include "capture/reader.h"

struct trace_stream {
	u32 cpu; /* or NO_CPU, for the stream of the thread @tid */
	u32 tid;
	int fd;
	const u8 *data;
	u64 size;
	u64 next_offset;
	GArray *breaks; /* the rising positions (u64) before which bytes are missing */
};

struct trace_store {
	GPtrArray *streams;
	u64 first_time; /* of any record */
	u64 size;
};

/* Reads all of @reader. */
bool unskew_trace_store_fill(struct trace_store *store, struct reader *reader, GError **error);
void unskew_trace_store_clear(struct trace_store *store);
/* Gives back the memory behind the first @size bytes. */
void unskew_trace_stream_release(const struct trace_stream *stream, u64 size);

#endif
