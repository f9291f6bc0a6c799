/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The run-on is what the counter has counted from the PEBS record to the handler: the window, and
 * then some more. It is an upper bound on the window, where its unit can be measured in the code.
 */
#ifndef UNSKEW_RECONCILE_RUN_ON_H
#define UNSKEW_RECONCILE_RUN_ON_H

#include "unwind/evidence.h"

/* No CPU retires more instructions in a cycle, fused pairs counted as two. */
#define MAX_RETIRED 16

enum unit {
	UNIT_UNKNOWN,
	UNIT_CYCLES,
	UNIT_INSTRUCTIONS,
	UNIT_BRANCHES,
};

/*
 * How far the counter runs on after a window's last instruction. It is learnt from the samples
 * whose event fits only one place.
 */
struct latency {
	double events;
	u32 samples;
};

/* What the event counts, by its encoding and not by its name. */
enum unit unskew_event_unit(const struct event_info *event);
/* How badly a window of @distance events explains @run_on. It ranks, and never proves. */
u64 unskew_run_on_error(const struct latency *latency, u64 run_on, u64 distance);
void unskew_run_on_learn(struct latency *latency, u64 run_on, u64 distance);

#endif
