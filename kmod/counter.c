// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cpu.h>
#include <linux/pid.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "callchain.h"
#include "compat.h"
#include "counter.h"
#include "data.h"
#include "ibs.h"
#include "lbr.h"
#include "pebs.h"
#include "sample.h"

#define COUNTER_FLAGS (UNSKEW_COUNTER_INHERIT | UNSKEW_COUNTER_ON_EXEC)
#define PERF_GENERAL_REGS                                \
	(GENMASK_ULL(PERF_REG_X86_IP, PERF_REG_X86_AX) | \
	 GENMASK_ULL(PERF_REG_X86_R15, PERF_REG_X86_R8))

static enum cpuhp_state hotplug_state;

static void fill_attr(struct perf_event_attr *attr, const struct unskew_counter *counter)
{
	const struct unskew_counter_request *request = &counter->request;
	const struct unskew_config *config = &counter->session->config;

	*attr = (struct perf_event_attr){
		.size = sizeof(*attr),
		.type = request->type,
		.config = request->config,
		.config1 = request->config1,
		.config2 = request->config2,
		.sample_period = config->period,
		.freq = !!(config->flags & UNSKEW_CONFIG_FREQUENCY),
		.precise_ip = config->precise,
		.inherit = !!(request->flags & UNSKEW_COUNTER_INHERIT),
		.disabled = unskew_counter_is_on_cpu(counter) ?
				    !READ_ONCE(counter->session->running) :
				    !!(request->flags & UNSKEW_COUNTER_ON_EXEC),
		.enable_on_exec = !!(request->flags & UNSKEW_COUNTER_ON_EXEC),
		/* Turns off auto-reload and large PEBS, which leaves one record for each PMI. */
		.wakeup_events = 1,
	};

	/* IBS refuses every filter, so the overflow handler does the filtering. */
	if (unskew_uses_ibs(config))
		return;
	unskew_lbr_request(attr, config);
	attr->exclude_user = !(config->flags & UNSKEW_CONFIG_USER);
	attr->exclude_kernel = !(config->flags & UNSKEW_CONFIG_KERNEL);
	attr->exclude_guest = 1;
	if (config->precise) {
		attr->sample_type |= PERF_SAMPLE_REGS_INTR;
		attr->sample_regs_intr = PERF_GENERAL_REGS;
	}
}

/*
 * A kernel counter cannot join a group. So the helper is pinned instead, which keeps it on the PMU
 * whenever its event is there.
 */
static void fill_requested_helper(struct perf_event_attr *attr, u64 config)
{
	*attr = (struct perf_event_attr){
		.size = sizeof(*attr),
		.type = attr->type,
		.config = config,
		.pinned = 1,
		.exclude_user = attr->exclude_user,
		.exclude_kernel = attr->exclude_kernel,
		.exclude_guest = attr->exclude_guest,
		.inherit = attr->inherit,
		.disabled = attr->disabled,
		.enable_on_exec = attr->enable_on_exec,
	};
}

static int create_helper(struct unskew_counter *counter, struct task_struct *task)
{
	const struct unskew_config *config = &counter->session->config;
	struct perf_event_attr attr;
	struct perf_event *event;
	int err = 0;

	fill_attr(&attr, counter);
	if (counter->request.helper)
		fill_requested_helper(&attr, counter->request.helper);
	else if (unskew_uses_ibs(config) && config->lbr != UNSKEW_LBR_OFF)
		err = unskew_ibs_lbr_attr(&attr, config);
	else
		return 0;
	if (err)
		return err;
	event = perf_event_create_kernel_counter(&attr, counter->request.cpu, task, NULL, NULL);
	if (IS_ERR(event))
		return PTR_ERR(event);
	counter->helper = event;
	return 0;
}

static void release_event(struct perf_event **event)
{
	if (*event)
		perf_event_release_kernel(*event);
	*event = NULL;
}

static int create_event(struct unskew_counter *counter, struct task_struct *task)
{
	struct perf_event_attr attr;
	struct perf_event *event;
	int err = create_helper(counter, task);

	if (err)
		return err;
	fill_attr(&attr, counter);
	unskew_callchain_request(&attr, &counter->session->config);
	unskew_data_request(&attr, &counter->session->config);
	event = perf_event_create_kernel_counter(&attr, counter->request.cpu, task,
						 unskew_sample_take, counter);
	/* The driver wants the helper in a group before it gives the source; see data.c. */
	if (event == ERR_PTR(-ENODATA) && counter->request.helper) {
		attr.sample_type &= ~PERF_SAMPLE_DATA_SRC;
		event = perf_event_create_kernel_counter(&attr, counter->request.cpu, task,
							 unskew_sample_take, counter);
	}
	if (IS_ERR(event)) {
		release_event(&counter->helper);
		return PTR_ERR(event);
	}
	counter->event = event;
	return 0;
}

static int create_stopwatch(struct unskew_counter *counter, struct task_struct *task)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.inherit = !!(counter->request.flags & UNSKEW_COUNTER_INHERIT),
		.disabled = !!(counter->request.flags & UNSKEW_COUNTER_ON_EXEC),
		.enable_on_exec = !!(counter->request.flags & UNSKEW_COUNTER_ON_EXEC),
	};
	struct perf_event *event;

	unskew_lbr_keep_with_task(&attr, &counter->session->config);
	/*
	 * A stopwatch never overflows. Its handler only marks it and its children for task_has().
	 */
	event = perf_event_create_kernel_counter(&attr, -1, task, unskew_sample_take, counter);
	if (IS_ERR(event))
		return PTR_ERR(event);
	counter->stopwatch = event;
	return 0;
}

static void release_events(struct unskew_counter *counter)
{
	release_event(&counter->stopwatch);
	release_event(&counter->event);
	release_event(&counter->helper);
}

/*
 * The core PMUs of a hybrid CPU have dynamic types, as uncore PMUs do. The only way to learn which
 * PMU has a type is to open an event on it.
 */
static int check_dynamic_type(const struct unskew_counter_request *request)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = request->type,
		.config = request->config,
		.disabled = 1,
	};
	struct perf_event *event;
	bool is_core;

	event = perf_event_create_kernel_counter(&attr, -1, current, NULL, NULL);
	if (IS_ERR(event))
		return PTR_ERR(event);
	is_core = event->pmu->name && strstarts(event->pmu->name, "cpu_");
	perf_event_release_kernel(event);
	return is_core ? 0 : -EOPNOTSUPP;
}

/* Only the core PMUs and the clocks interrupt a task, and so come with all its registers. */
static int check_type(const struct unskew_counter_request *request)
{
	switch (request->type) {
	case PERF_TYPE_HARDWARE:
	case PERF_TYPE_HW_CACHE:
	case PERF_TYPE_RAW:
		return 0;
	case PERF_TYPE_SOFTWARE:
		return request->config <= PERF_COUNT_SW_TASK_CLOCK ? 0 : -EOPNOTSUPP;
	case PERF_TYPE_TRACEPOINT:
	case PERF_TYPE_BREAKPOINT:
		return -EOPNOTSUPP;
	default:
		return check_dynamic_type(request);
	}
}

static int check_request(const struct unskew_counter_request *request)
{
	if (request->flags & ~COUNTER_FLAGS || (request->tid == -1) == (request->cpu == -1))
		return -EINVAL;
	if (request->tid == -1 && request->flags)
		return -EINVAL;
	if (request->tid == -1 && !unskew_cpu_exists(request->cpu))
		return -ENXIO;
	return check_type(request);
}

static bool is_stopwatch(const struct perf_event *event, const struct unskew_counter *counter)
{
	const struct unskew_counter *owner = event->overflow_handler_context;

	return owner->session == counter->session && !event->attr.sample_period;
}

static bool is_same_event(const struct perf_event *event, const struct unskew_counter *counter)
{
	const struct unskew_counter *owner = event->overflow_handler_context;

	return owner->session == counter->session && event->attr.sample_period &&
	       owner->request.type == counter->request.type &&
	       owner->request.config == counter->request.config;
}

/*
 * Whether @task has one of this module's events for which @matches holds. A thread that starts
 * while its process is being attached may have inherited them.
 *
 * Context: process. The events are visited under RCU, so a counter that an event has pointed to may
 * be freed only after a grace period.
 */
static bool task_has(struct task_struct *task, const struct unskew_counter *counter,
		     bool (*matches)(const struct perf_event *, const struct unskew_counter *))
{
	struct perf_event_context *context;
	struct perf_event *event;
	bool found = false;

	rcu_read_lock();
	for (int i = 0; i < UNSKEW_NR_TASK_CONTEXTS; i++) {
		context = READ_ONCE(unskew_task_contexts(task)[i]);
		if (!context)
			continue;
		list_for_each_entry_rcu(event, &context->event_list, event_entry) {
			if (event->overflow_handler == unskew_sample_take &&
			    matches(event, counter))
				found = true;
		}
	}
	rcu_read_unlock();
	return found;
}

static int create_task_events(struct unskew_counter *counter, struct task_struct *task)
{
	int err;

	if (task_has(task, counter, is_same_event))
		return -EEXIST;
	if (!task_has(task, counter, is_stopwatch)) {
		err = create_stopwatch(counter, task);
		if (err)
			return err;
	}
	err = create_event(counter, task);
	if (err && counter->stopwatch) {
		release_events(counter);
		/*
		 * The caller frees the counter, which another session's task_has() may be reading.
		 */
		synchronize_rcu_expedited();
	}
	return err;
}

static int attach_to_task(struct unskew_counter *counter)
{
	struct pid *pid = find_get_pid(counter->request.tid);
	struct task_struct *task = get_pid_task(pid, PIDTYPE_PID);
	int err;

	put_pid(pid);
	if (!task)
		return -ESRCH;
	err = create_task_events(counter, task);
	put_task_struct(task);
	return err;
}

static int attach_to_cpu(struct unskew_counter *counter)
{
	int err = create_event(counter, NULL);

	/* restore_counters() sees to a CPU that is offline now. */
	return cpu_active(counter->request.cpu) ? err : 0;
}

static int attach(struct unskew_counter *counter)
{
	struct unskew_session *session = counter->session;
	int err;

	lockdep_assert_held(&session->lock);
	if (!session->configured)
		return -EINVAL;
	if (session->config.precise && counter->request.type == PERF_TYPE_SOFTWARE)
		return -EOPNOTSUPP;
	if (counter->request.helper &&
	    (!session->config.precise || unskew_uses_ibs(&session->config)))
		return -EINVAL;
	if (session->nr_counters == UNSKEW_MAX_COUNTERS)
		return -ENOSPC;
	if (session->config.precise && !session->nr_counters)
		unskew_pebs_forget_layout(cpu_online_mask);
	err = unskew_counter_is_on_cpu(counter) ? attach_to_cpu(counter) : attach_to_task(counter);
	if (err)
		return err;
	list_add(&counter->node, &session->counters);
	session->nr_counters++;
	return 0;
}

int unskew_counter_add(struct unskew_session *session, struct unskew_counter_request *request)
{
	struct unskew_counter *counter;
	int err = check_request(request);

	if (err)
		return err;
	counter = kzalloc(sizeof(*counter), GFP_KERNEL_ACCOUNT);
	if (!counter)
		return -ENOMEM;
	counter->session = session;
	counter->request = *request;

	mutex_lock(&session->lock);
	err = attach(counter);
	request->programmed = 0;
	/* A clock keeps its timer, with kernel pointers, where a counter keeps this. */
	if (counter->event && request->type != PERF_TYPE_SOFTWARE)
		request->programmed = counter->event->hw.config;
	mutex_unlock(&session->lock);

	if (err)
		kfree(counter);
	return err;
}

/* A CPU's counter starts disabled, so that it does not interrupt the recorder's own set-up. */
void unskew_counters_start(struct unskew_session *session)
{
	struct unskew_counter *counter;

	lockdep_assert_held(&session->lock);
	list_for_each_entry(counter, &session->counters, node) {
		if (!unskew_counter_is_on_cpu(counter) || !counter->event)
			continue;
		if (counter->helper)
			perf_event_enable(counter->helper);
		perf_event_enable(counter->event);
	}
}

/*
 * Makes @cpu's counters anew, and returns how many of them could not be restored. A hybrid CPU that
 * was offline may have one for each kind of core, and the PMUs of the other kinds answer ENOENT.
 *
 * Context: process; may sleep. Needs the session's lock.
 */
static unsigned int restore_cpu(struct unskew_session *session, int cpu)
{
	unsigned int restored = 0, foreign = 0, failed = 0;
	struct unskew_counter *counter;

	list_for_each_entry(counter, &session->counters, node) {
		int err;

		if (counter->request.cpu != cpu)
			continue;
		unskew_times_retire(counter);
		release_events(counter);
		err = attach_to_cpu(counter);
		if (!err)
			restored++;
		else if (err == -ENOENT)
			foreign++;
		else
			failed++;
	}
	return restored ? failed : failed + foreign;
}

/*
 * perf detaches a CPU's events when it goes offline, and never brings them back, so this does.
 *
 * Context: a work item. Takes the session's lock, but never under the hotplug lock.
 */
static void restore_counters(struct work_struct *work)
{
	struct unskew_session *session = container_of(work, struct unskew_session, restore);
	int cpu;

	/* Waits for the hotplug operation that queued this to end. */
	cpus_read_lock();
	cpus_read_unlock();

	mutex_lock(&session->lock);
	for_each_possible_cpu(cpu) {
		struct unskew_cpu *state = per_cpu_ptr(session->cpus, cpu);

		if (!atomic_xchg(&state->arrived, 0))
			continue;
		if (session->config.precise)
			unskew_pebs_forget_layout(cpumask_of(cpu));
		state->dead_counters += restore_cpu(session, cpu);
		state->arrivals++;
	}
	mutex_unlock(&session->lock);
}

/*
 * Context: a hotplug callback. The hotplug lock is held, and creating an event can take it, so that
 * is left to a work item.
 */
static int cpu_arrived(unsigned int cpu, struct hlist_node *node)
{
	struct unskew_session *session = container_of(node, struct unskew_session, hotplug);

	atomic_set(&per_cpu_ptr(session->cpus, cpu)->arrived, 1);
	schedule_work(&session->restore);
	return 0;
}

int unskew_counters_open(struct unskew_session *session)
{
	INIT_LIST_HEAD(&session->counters);
	INIT_WORK(&session->restore, restore_counters);
	return cpuhp_state_add_instance_nocalls(hotplug_state, &session->hotplug);
}

void unskew_counters_close(struct unskew_session *session)
{
	struct unskew_counter *counter, *next;

	cpuhp_state_remove_instance_nocalls(hotplug_state, &session->hotplug);
	cancel_work_sync(&session->restore);
	if (list_empty(&session->counters))
		return;

	list_for_each_entry(counter, &session->counters, node)
		release_events(counter);
	/*
	 * Overflow handlers, and task_has() in other sessions, may still be reading the counters.
	 */
	synchronize_rcu_expedited();
	list_for_each_entry_safe(counter, next, &session->counters, node)
		kfree(counter);
}

int __init unskew_counter_init(void)
{
	int state =
		cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, "unskew:online", cpu_arrived, NULL);

	if (state < 0)
		return state;
	hotplug_state = state;
	return 0;
}

void unskew_counter_exit(void)
{
	cpuhp_remove_multi_state(hotplug_state);
}
