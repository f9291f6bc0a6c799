/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Deferred callchains. Such a sample has only a cookie for its user frames. They follow in a record of
 * their own when the task leaves the kernel, so they are noted ahead of the samples that need them.
 */
#ifndef UNSKEW_CAPTURE_PERF_DEFERRED_H
#define UNSKEW_CAPTURE_PERF_DEFERRED_H

#include "capture/perf/format.h"

struct perf_deferred {
	GHashTable *chains; /* by cookie */
	GHashTable *execs; /* from a tid to a GArray of times */
	u64 bytes;
	u64 unjoined; /* samples for which none was found */
};

void unskew_perf_deferred_init(struct perf_deferred *deferred);
void unskew_perf_deferred_clear(struct perf_deferred *deferred);
/* Both take any of the kernel's records. The second is for when no earlier sample is to come. */
void unskew_perf_deferred_note(struct perf_deferred *deferred, const struct perf_event_attr *attr,
			       const struct perf_event_header *header);
void unskew_perf_deferred_forget(struct perf_deferred *deferred,
				 const struct perf_event_header *header);
/* The entries for the sample at @origin, which start with the IP; none if they are not known. */
struct cursor unskew_perf_deferred_find(struct perf_deferred *deferred, u64 cookie,
					const struct record *origin);

#endif
