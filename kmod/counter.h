/* SPDX-License-Identifier: GPL-2.0-only */
/* The perf events of a session. */
#ifndef UNSKEW_COUNTER_H
#define UNSKEW_COUNTER_H

#include "session.h"

/* The overflow handler's context, which inherited events share. */
struct unskew_counter {
	struct unskew_session *session;
	struct unskew_counter_request request;
	struct perf_event *event; /* NULL until its CPU is online */
	struct perf_event *stopwatch; /* see times.c; only a thread's first counter has one */
	struct perf_event *helper; /* the one in @request, or that which keeps the LBR for IBS */
	struct list_head node;
};

static inline bool unskew_counter_is_on_cpu(const struct unskew_counter *counter)
{
	return counter->request.cpu != -1;
}

/* These two register and remove the CPU hotplug state. Context: the module's load and unload. */
int unskew_counter_init(void);
void unskew_counter_exit(void);
/*
 * Makes the events for @request, and sets its @programmed. Returns 0 or a negative errno.
 *
 * Context: process; may sleep. Takes the session's lock, and under it perf's locks.
 */
int unskew_counter_add(struct unskew_session *session, struct unskew_counter_request *request);
/* Prepares a new session for counters. Context: process; takes the hotplug lock. */
int unskew_counters_open(struct unskew_session *session);
/* Enables the counters of whole CPUs. Context: process; may sleep. Needs the session's lock. */
void unskew_counters_start(struct unskew_session *session);
/*
 * Releases every counter. No overflow handler of the session is running once this returns.
 *
 * Context: process; may sleep. The session's lock must not be held, since this waits for the work
 * that restores counters, which takes it.
 */
void unskew_counters_close(struct unskew_session *session);

#endif
