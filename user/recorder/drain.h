/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Merges all of a session's buffers into the capture, in time order. */
#ifndef UNSKEW_RECORDER_DRAIN_H
#define UNSKEW_RECORDER_DRAIN_H

#include "recorder/binaries.h"
#include "recorder/jit_watch.h"
#include "recorder/kernel_watch.h"
#include "recorder/session.h"

struct drain {
	struct session *session;
	struct output *output;
	struct binaries *binaries;
	struct jit_watch *jits;
	struct kernel *kernel; /* or NULL */
	GHashTable *sampled; /* a set, which gets each sample's pid unless that is 0 */
};

/* Stores all records from before the time @until, and then the trace that they announce. */
void unskew_drain_until(const struct drain *drain, u64 until);

#endif
