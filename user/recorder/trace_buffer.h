/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One CPU's Intel PT buffer. */
#ifndef UNSKEW_RECORDER_TRACE_BUFFER_H
#define UNSKEW_RECORDER_TRACE_BUFFER_H

#include "recorder/request.h"
#include "recorder/sink.h"
#include "recorder/stream.h"

struct trace {
	struct stream stream;
	u64 stored; /* positions in the AUX area: up to where it is in the capture, */
	u64 ready; /* and up to where the kernel has announced it */
	u64 offset; /* in the capture's stream, where each gap counts as one byte */
	bool stalled; /* its events need enabling again */
	u8 *last_snapshot;
};

/* Makes @attr, which asks for timestamps, an intel_pt event, and describes that in @info. */
bool unskew_trace_configure(const struct record_options *options, struct perf_event_attr *attr,
			    struct trace_info *info, GError **error);
/* Takes note of a PERF_RECORD_AUX or PERF_RECORD_LOST from the trace's stream. */
void unskew_trace_note(struct trace *trace, const struct perf_event_header *header, u64 time,
		       struct output *output);
/* Moves all that has been announced into the capture. */
void unskew_trace_drain(struct trace *trace, u64 time, struct output *output);
/* Stores what a stopped snapshot buffer has gained since the last time. */
void unskew_trace_dump(struct trace *trace, u64 time, struct output *output);
/* Closes the events. The trace can be used again, after a gap. */
void unskew_trace_close(struct trace *trace);

#endif
