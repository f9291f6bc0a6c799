// SPDX-License-Identifier: GPL-2.0-only
/*
 * perf keeps each event's enabled and running time, but they cannot be used as they are. A hybrid
 * CPU has several events on a thread, all enabled while one runs. And when a child exits, its event
 * passes on the enabled time as of when it last left the PMU, which for one that never got on is
 * none. So each thread has a stopwatch: a software event, which runs whenever the thread does.
 *
 * The events cannot all be read at one instant. The running times are read first at the start and
 * last at the end, so that the delay never shows as a loss.
 */
#include "compat.h"
#include "counter.h"
#include "times.h"

/* A stopwatch in a perf context of its own drifts at each task switch, though by less than this. */
#define DRIFT_SHARE 8

static void add_running(struct unskew_time_sums *sums, struct unskew_counter *counter)
{
	u64 enabled, running;

	if (!counter->event)
		return;
	perf_event_read_value(counter->event, &enabled, &running);
	sums->running += running;
}

static void add_enabled(struct unskew_time_sums *sums, struct unskew_counter *counter)
{
	u64 enabled, running;

	if (!counter->event || !(counter->stopwatch || unskew_counter_is_on_cpu(counter)))
		return;
	perf_event_read_value(counter->event, &enabled, &running);
	sums->enabled += enabled;
	if (counter->stopwatch)
		perf_event_read_value(counter->stopwatch, &enabled, &running);
	sums->elapsed += enabled;
}

static void add_all(struct unskew_time_sums *sums, struct unskew_session *session,
		    void (*add)(struct unskew_time_sums *, struct unskew_counter *))
{
	struct unskew_counter *counter;

	lockdep_assert_held(&session->lock);
	list_for_each_entry(counter, &session->counters, node)
		add(sums, counter);
}

/*
 * The sums are kept as the readings at each stop less those at each start. So they are complete
 * only while the session is stopped.
 */
void unskew_times_start(struct unskew_session *session)
{
	struct unskew_time_sums before = {};

	add_all(&before, session, add_running);
	add_all(&before, session, add_enabled);
	session->times.running -= before.running;
	session->times.enabled -= before.enabled;
	session->times.elapsed -= before.elapsed;
}

static void add_end(struct unskew_time_sums *sums, struct unskew_session *session)
{
	add_all(sums, session, add_enabled);
	add_all(sums, session, add_running);
}

void unskew_times_stop(struct unskew_session *session)
{
	add_end(&session->times, session);
}

void unskew_times_retire(struct unskew_counter *counter)
{
	struct unskew_session *session = counter->session;

	lockdep_assert_held(&session->lock);
	if (!session->running)
		return;
	add_enabled(&session->times, counter);
	add_running(&session->times, counter);
}

void unskew_times_get(struct unskew_session *session, struct unskew_times *times)
{
	struct unskew_time_sums sums = session->times;
	u64 drift;

	if (session->running)
		add_end(&sums, session);
	times->running = sums.running;
	times->enabled = max(sums.enabled, sums.running);
	drift = UNSKEW_NR_TASK_CONTEXTS > 1 ? times->enabled / DRIFT_SHARE : 0;
	if (sums.elapsed > times->enabled + drift)
		times->enabled = sums.elapsed;
}
