/* SPDX-License-Identifier: GPL-2.0-only */
/* One open file: its configuration, rings and counters. */
#ifndef UNSKEW_SESSION_H
#define UNSKEW_SESSION_H

#include <linux/irq_work.h>
#include <linux/mutex.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <asm/local64.h>
#include <uapi/unskew.h>

#include "times.h"

struct unskew_cpu {
	struct unskew_ring *ring; /* set once, and freed with the session */
	local_t writers; /* an NMI can interrupt a timer's sample */
	struct unskew_sample draft; /* the writer's; too large for the NMI stack */
	local64_t delivered;
	local64_t lost;
	local64_t throttles;
	atomic_t arrived; /* it came online, and its counters are yet to be restored */
	unsigned int arrivals; /* these two under the session's lock */
	unsigned int dead_counters;
};

struct unskew_session {
	struct unskew_config config; /* constant once @configured */
	struct unskew_cpu __percpu *cpus;
	struct pid_namespace *pid_ns;
	bool running; /* written under the lock */

	struct mutex lock; /* for the next four; never taken under the mmap lock */
	bool configured;
	struct list_head counters;
	unsigned int nr_counters;
	struct unskew_time_sums times;

	wait_queue_head_t readers;
	struct irq_work wakeup;
	struct hlist_node hotplug;
	struct work_struct restore;
};

/* Context of these two: process; they may sleep. The first returns an ERR_PTR() on failure. */
struct unskew_session *unskew_session_create(void);
void unskew_session_destroy(struct unskew_session *session);
/*
 * One for each ioctl, which returns 0 or a negative errno. Context: process; they may sleep, and
 * all but unskew_session_add_ring() take the session's lock.
 */
int unskew_session_configure(struct unskew_session *session, const struct unskew_config *config);
int unskew_session_add_ring(struct unskew_session *session,
			    const struct unskew_ring_request *request);
int unskew_session_start(struct unskew_session *session);
int unskew_session_stop(struct unskew_session *session);
int unskew_session_get_stats(struct unskew_session *session, struct unskew_stats *stats);
int unskew_session_get_times(struct unskew_session *session, struct unskew_times *times);

/* Returns NULL if @cpu has no ring. Context: any; it takes no lock. */
struct unskew_ring *unskew_session_ring(struct unskew_session *session, unsigned long cpu);

static inline bool unskew_cpu_exists(unsigned long cpu)
{
	return cpu < nr_cpu_ids && cpu_possible(cpu);
}

#endif
