/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns one thread's calls and returns into nested slices of time. */
#ifndef UNSKEW_TRACE_SLICES_H
#define UNSKEW_TRACE_SLICES_H

#include "trace/link.h"

struct slice {
	u32 pid;
	u32 tid;
	struct site *site; /* somewhere in the function */
	bool is_gap; /* no call, but a time for which there is no trace */
	u64 start;
	u64 end;
	/* That end is not the call or return, but merely where the trace starts or stops. */
	bool entry_unseen;
	bool exit_unseen;
};

struct slice_listener {
	void (*slice)(const struct slice *slice, void *data);
	void *data;
};

struct slices {
	const struct slice_listener *listener;
	u32 pid;
	u32 tid;
	GArray *entries; /* the times of the open calls that the trace has shown */
	u64 since; /* when the unbroken trace began; 0 while there is none */
	u64 clock;
};

void unskew_slices_begin(struct slices *slices, u64 time);
void unskew_slices_call(struct slices *slices, u64 time);
void unskew_slices_return(struct slices *slices, struct site *site, u64 time);
/* Ends every open slice where the trace ends. */
void unskew_slices_end(struct slices *slices, struct site *leaf, const struct link *top, u64 time);

#endif
