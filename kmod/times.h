/* SPDX-License-Identifier: GPL-2.0-only */
/* For how long a session's targets ran, and for how much of that they had their counters. */
#ifndef UNSKEW_TIMES_H
#define UNSKEW_TIMES_H

#include <uapi/unskew.h>

struct unskew_counter;
struct unskew_session;

/* Nanoseconds, summed over a session's counters. */
struct unskew_time_sums {
	u64 running;
	u64 enabled; /* by each target's first counter */
	u64 elapsed; /* the same, by each thread's stopwatch */
};

/* Context of all four: process; they may sleep, and need the session's lock. */
void unskew_times_start(struct unskew_session *session);
void unskew_times_stop(struct unskew_session *session);
/* Keeps the times of a counter whose event is about to be released. */
void unskew_times_retire(struct unskew_counter *counter);
void unskew_times_get(struct unskew_session *session, struct unskew_times *times);

#endif
