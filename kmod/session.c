// SPDX-License-Identifier: GPL-2.0-only
#include <linux/nospec.h>
#include <linux/pid_namespace.h>
#include <linux/sched/clock.h>
#include <linux/slab.h>

#include "callchain.h"
#include "counter.h"
#include "ring.h"
#include "session.h"

#define PRIVILEGE_FLAGS (UNSKEW_CONFIG_USER | UNSKEW_CONFIG_KERNEL)
#define CONFIG_FLAGS                                                                         \
	(PRIVILEGE_FLAGS | UNSKEW_CONFIG_FREQUENCY | UNSKEW_CONFIG_FP | UNSKEW_CONFIG_CODE | \
	 UNSKEW_CONFIG_FULL | UNSKEW_CONFIG_CALLCHAIN | UNSKEW_CONFIG_FP_SWITCHES |          \
	 UNSKEW_CONFIG_DATA)
#define MAX_PRECISE 3

/* An NMI cannot take the wait queue's lock, so it asks for this. Context: an irq_work. */
static void wake_readers(struct irq_work *work)
{
	wake_up_interruptible_all(&container_of(work, struct unskew_session, wakeup)->readers);
}

struct unskew_session *unskew_session_create(void)
{
	struct unskew_session *session = kzalloc(sizeof(*session), GFP_KERNEL_ACCOUNT);
	int err = -ENOMEM;

	if (!session)
		return ERR_PTR(err);
	session->cpus = alloc_percpu_gfp(struct unskew_cpu, GFP_KERNEL_ACCOUNT);
	if (!session->cpus)
		goto free_session;

	mutex_init(&session->lock);
	init_waitqueue_head(&session->readers);
	init_irq_work(&session->wakeup, wake_readers);
	err = unskew_counters_open(session);
	if (err)
		goto free_cpus;
	session->pid_ns = get_pid_ns(task_active_pid_ns(current));
	return session;

free_cpus:
	free_percpu(session->cpus);
free_session:
	kfree(session);
	return ERR_PTR(err);
}

void unskew_session_destroy(struct unskew_session *session)
{
	unsigned int cpu;

	WRITE_ONCE(session->running, false);
	unskew_counters_close(session);
	irq_work_sync(&session->wakeup);
	for_each_possible_cpu(cpu)
		unskew_ring_destroy(per_cpu_ptr(session->cpus, cpu)->ring);
	put_pid_ns(session->pid_ns);
	mutex_destroy(&session->lock);
	free_percpu(session->cpus);
	kfree(session);
}

static bool config_is_valid(const struct unskew_config *config)
{
	u64 max_period = config->flags & UNSKEW_CONFIG_FREQUENCY ? UNSKEW_MAX_FREQUENCY : S64_MAX;

	if (config->flags & ~CONFIG_FLAGS || !(config->flags & PRIVILEGE_FLAGS))
		return false;
	if (config->flags & UNSKEW_CONFIG_FP && !config->fp_max_frame)
		return false;
	if (config->flags & (UNSKEW_CONFIG_CALLCHAIN | UNSKEW_CONFIG_DATA) &&
	    !(config->flags & UNSKEW_CONFIG_FULL))
		return false;
	if (config->flags & UNSKEW_CONFIG_DATA && !config->precise)
		return false;
	if (config->lbr == UNSKEW_LBR_CALL_STACK && !(config->flags & UNSKEW_CONFIG_USER))
		return false;
	return config->period && config->period <= max_period && config->precise <= MAX_PRECISE &&
	       config->lbr <= UNSKEW_LBR_CALL_STACK && !(config->user_regs & ~UNSKEW_ALL_REGS) &&
	       config->stack_size <= UNSKEW_MAX_STACK_SIZE;
}

int unskew_session_configure(struct unskew_session *session, const struct unskew_config *config)
{
	int err;

	if (!config_is_valid(config))
		return -EINVAL;
	err = config->flags & UNSKEW_CONFIG_CALLCHAIN ? unskew_callchain_prepare() : 0;
	if (err)
		return err;

	err = -EBUSY;
	mutex_lock(&session->lock);
	if (!session->configured) {
		session->config = *config;
		session->configured = true;
		err = 0;
	}
	mutex_unlock(&session->lock);
	return err;
}

static struct unskew_cpu *find_cpu(struct unskew_session *session, unsigned long cpu)
{
	if (!unskew_cpu_exists(cpu))
		return NULL;
	return per_cpu_ptr(session->cpus, array_index_nospec(cpu, nr_cpu_ids));
}

int unskew_session_add_ring(struct unskew_session *session,
			    const struct unskew_ring_request *request)
{
	struct unskew_cpu *state = find_cpu(session, request->cpu);
	struct unskew_ring *ring;

	if (!state)
		return -ENXIO;
	ring = unskew_ring_create(request);
	if (IS_ERR(ring))
		return PTR_ERR(ring);
	/* Fully ordered; pairs with the acquire in unskew_session_ring(). */
	if (cmpxchg(&state->ring, NULL, ring)) {
		unskew_ring_destroy(ring);
		return -EEXIST;
	}
	return 0;
}

struct unskew_ring *unskew_session_ring(struct unskew_session *session, unsigned long cpu)
{
	struct unskew_cpu *state = find_cpu(session, cpu);

	/* Pairs with the cmpxchg() in unskew_session_add_ring(). */
	return state ? smp_load_acquire(&state->ring) : NULL;
}

/* A flag gates the samples, because perf_event_enable() does not reach inherited events. */
int unskew_session_start(struct unskew_session *session)
{
	bool configured;

	mutex_lock(&session->lock);
	configured = session->configured;
	if (configured && !session->running) {
		WRITE_ONCE(session->running, true);
		unskew_counters_start(session);
		unskew_times_start(session);
	}
	mutex_unlock(&session->lock);
	return configured ? 0 : -EINVAL;
}

int unskew_session_stop(struct unskew_session *session)
{
	mutex_lock(&session->lock);
	if (session->running) {
		WRITE_ONCE(session->running, false);
		unskew_times_stop(session);
	}
	mutex_unlock(&session->lock);
	/* Handlers run with interrupts off, so after this the rings and the counts are final. */
	synchronize_rcu_expedited();
	return 0;
}

static void add_stats(struct unskew_stats *stats, struct unskew_cpu *state)
{
	stats->delivered += local64_read(&state->delivered);
	stats->lost += local64_read(&state->lost);
	stats->throttles += local64_read(&state->throttles);
	stats->arrivals += state->arrivals;
	stats->dead_counters += state->dead_counters;
}

int unskew_session_get_stats(struct unskew_session *session, struct unskew_stats *stats)
{
	struct unskew_cpu *state = find_cpu(session, stats->cpu);
	unsigned int cpu;

	if (!state && stats->cpu != -1)
		return -ENXIO;
	*stats = (struct unskew_stats){ .cpu = stats->cpu, .time = local_clock() };

	mutex_lock(&session->lock);
	if (state) {
		add_stats(stats, state);
	} else {
		for_each_possible_cpu(cpu)
			add_stats(stats, per_cpu_ptr(session->cpus, cpu));
	}
	mutex_unlock(&session->lock);
	return 0;
}

int unskew_session_get_times(struct unskew_session *session, struct unskew_times *times)
{
	mutex_lock(&session->lock);
	unskew_times_get(session, times);
	mutex_unlock(&session->lock);
	return 0;
}
