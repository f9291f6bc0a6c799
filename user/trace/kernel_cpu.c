// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/tracer.h"
#include "unwind/kernel_names.h"

/* A switch comes after its first record, but the trace's time lags by up to an MTC period. */
#define MAX_LAG_NS 20000
/* A task that has been reaped has no tid of its own for its last switch. */
#define REAPED_TID UINT32_MAX

static struct kernel_task *find_task(const struct tracer *tracer, const struct traced_cpu *cpu,
				     u32 tid)
{
	if (!tid)
		return cpu ? cpu->kernel.idle : NULL;
	return g_hash_table_lookup(tracer->kernel_tasks, GUINT_TO_POINTER(tid));
}

static struct kernel_task *recorded_task(struct tracer *tracer, struct traced_cpu *cpu)
{
	struct kernel_task *task = find_task(tracer, cpu, cpu->tid);

	if (task)
		return task;
	task = unskew_kernel_task_new(cpu->pid, cpu->tid,
				      tracer->listener.slice ? &tracer->listener : NULL);
	task->exited = cpu->tid == REAPED_TID ||
		       unskew_machine_thread(tracer->machine, cpu->pid, cpu->tid)->exited;
	if (cpu->tid) {
		g_hash_table_insert(tracer->kernel_tasks, GUINT_TO_POINTER(cpu->tid), task);
	} else {
		cpu->kernel.idle = task;
		task->slices.blank.tid = FIRST_EXTRA_TRACK + tracer->listener.extra_tracks++;
	}
	return task;
}

/* The idle tasks, and those outside the recorder's pid namespace, have no thread of their own. */
static struct traced_thread *thread_of(struct tracer *tracer, const struct kernel_task *task,
				       bool make)
{
	return task->tid ? unskew_tracer_thread(tracer, task->pid, task->tid, make) : NULL;
}

static bool task_is_known(const struct traced_cpu *cpu)
{
	return cpu->kernel.task && cpu->kernel.task != cpu->kernel.unknown;
}

static struct traced_cpu *cpu_running(const struct tracer *tracer, const struct kernel_task *task)
{
	for (u32 i = 0; task && i < tracer->nr_cpus; i++)
		if (tracer->cpus[i].kernel.task == task)
			return &tracer->cpus[i];
	return NULL;
}

static void remove_task(struct tracer *tracer, struct kernel_task *task)
{
	g_hash_table_remove(tracer->kernel_tasks, GUINT_TO_POINTER(task->tid));
}

/* The CPU's kernel code is no longer that task's. */
static void release_task(struct traced_cpu *cpu)
{
	cpu->kernel.task = NULL;
	unskew_kernel_history_restart(&cpu->kernel.history);
}

void unskew_kernel_cpu_lose(struct tracer *tracer, struct traced_cpu *cpu, u32 tid)
{
	struct kernel_task *task = find_task(tracer, cpu, tid);
	struct traced_cpu *running = cpu_running(tracer, task);

	if (!task)
		return;
	unskew_kernel_task_attach(task, thread_of(tracer, task, false), NULL);
	unskew_kernel_task_lose(task);
	unskew_kernel_task_detach(task);
	if (running)
		release_task(running);
	if (task->exited && tid)
		remove_task(tracer, task);
}

static void lose_running_task(struct tracer *tracer, struct traced_cpu *cpu)
{
	if (task_is_known(cpu))
		unskew_tracer_lose(tracer, cpu, cpu->kernel.task->tid);
	else if (cpu->kernel.task)
		unskew_kernel_task_lose(cpu->kernel.task);
	release_task(cpu);
}

/* Without the records, any task that sleeps may run unseen. */
static void lose_sleepers(struct tracer *tracer, struct traced_cpu *cpu)
{
	g_autoptr(GList) tids = g_hash_table_get_keys(tracer->kernel_tasks);

	for (const GList *each = tids; each; each = each->next)
		if (find_task(tracer, cpu, GPOINTER_TO_UINT(each->data))->nr_parked)
			unskew_tracer_lose(tracer, cpu, GPOINTER_TO_UINT(each->data));
	unskew_tracer_lose(tracer, cpu, 0);
}

void unskew_kernel_cpu_lose_records(struct tracer *tracer, struct traced_cpu *cpu)
{
	lose_running_task(tracer, cpu);
	if (cpu->kernel.recorded != UINT64_MAX)
		lose_sleepers(tracer, cpu);
	cpu->kernel.recorded = UINT64_MAX;
}

void unskew_kernel_cpu_attach(struct tracer *tracer, struct traced_cpu *cpu)
{
	struct kernel_task *task = cpu->kernel.task;

	if (!task_is_known(cpu)) {
		unskew_kernel_task_attach(task, NULL, tracer->machine->kernel_space);
		return;
	}
	unskew_kernel_task_attach(
		task, thread_of(tracer, task, !task->exited),
		unskew_machine_thread(tracer->machine, task->pid, task->tid)->space);
}

/* A trace that follows tasks is turned on for the next one, too, before that one's record. */
static bool is_between_tasks(const struct traced_cpu *cpu)
{
	const struct pt_flow *flow = &cpu->flow;

	if (flow->state == FLOW_WAITING && flow->after_gap)
		return false;
	return !cpu->kernel.task && (cpu->kernel.switched || !cpu->has_task);
}

bool unskew_kernel_cpu_waits(const struct traced_cpu *cpu)
{
	return is_between_tasks(cpu) && cpu->flow.time >= cpu->kernel.recorded;
}

static void find_running_task(struct tracer *tracer, struct traced_cpu *cpu)
{
	struct kernel_cpu *kernel = &cpu->kernel;

	if (!cpu->has_task || kernel->switched) {
		kernel->unknown = kernel->unknown ?: unskew_kernel_task_new(0, 0, NULL);
		kernel->task = kernel->unknown;
		return;
	}
	/* Another CPU's trace has not shown it leave. */
	if (cpu_running(tracer, find_task(tracer, cpu, cpu->tid)))
		unskew_tracer_lose(tracer, cpu, cpu->tid);
	kernel->task = recorded_task(tracer, cpu);
}

static void start(struct tracer *tracer, struct traced_cpu *cpu)
{
	struct pt_flow *flow = &cpu->flow;
	bool waiting = flow->state == FLOW_WAITING;
	struct kernel_task *task;

	if (waiting && flow->after_gap) {
		lose_running_task(tracer, cpu);
		if (cpu->has_task)
			unskew_tracer_lose(tracer, cpu, cpu->tid);
	}
	if (!cpu->kernel.task)
		find_running_task(tracer, cpu);
	task = cpu->kernel.task;
	unskew_kernel_cpu_attach(tracer, cpu);
	task->time = flow->time;
	if (waiting && flow->entered)
		unskew_kernel_task_enter(task, flow->ip);
	else if (!task->top)
		unskew_kernel_task_resume(task);
	unskew_pt_flow_start(flow, true);
}

static void leave_for_user_code(struct tracer *tracer, struct traced_cpu *cpu,
				const struct pt_step *step)
{
	bool sound = unskew_kernel_task_leave(cpu->kernel.task, step);

	unskew_kernel_task_detach(cpu->kernel.task);
	tracer->totals.gaps += !sound;
	if (sound)
		release_task(cpu);
	else
		lose_running_task(tracer, cpu);
}

static bool is_last_switch(const struct kernel_task *task, enum parking parking)
{
	return parking != PARKED_IN_SCHEDULER || task->tid == REAPED_TID ||
	       unskew_kernel_ends_task(task->parked[task->nr_parked - 1].callers->site);
}

/* At a switch of tasks, or where the trace is turned off. */
static void park(struct tracer *tracer, struct traced_cpu *cpu, const struct pt_step *step)
{
	struct kernel_task *task = cpu->kernel.task;
	enum parking parking = unskew_kernel_task_park(task, step->site);
	bool switches = step->block->switches_task && step->count;
	bool dead = task->exited && (!switches || is_last_switch(task, parking));

	unskew_kernel_task_detach(task);
	if (parking == PARKED_BRIEFLY && !switches && !cpu->flow.after_gap) {
		unskew_kernel_history_restart(&cpu->kernel.history);
		return;
	}
	if (parking == PARKED_IN_SCHEDULER && task_is_known(cpu) && !dead)
		release_task(cpu);
	else
		lose_running_task(tracer, cpu);
	cpu->kernel.switched |= switches || dead;
}

static void account(struct tracer *tracer, struct traced_cpu *cpu, const struct pt_step *step,
		    const struct trace_place *place)
{
	const struct kernel_task *task = cpu->kernel.task;

	if (!task_is_known(cpu))
		return;
	if (cpu->countdown < step->count)
		unskew_tracer_synthesize(
			tracer, cpu, unskew_machine_thread(tracer->machine, task->pid, task->tid),
			task->top, step, place);
	cpu->countdown -= step->count;
	if (tracer->keeps_history && step->count)
		unskew_kernel_history_add_step(&cpu->kernel.history, step, task->top);
}

static void interrupt(struct tracer *tracer, struct traced_cpu *cpu, struct pt_step *step)
{
	struct kernel_task *task = cpu->kernel.task;

	unskew_kernel_finish_trap(step, space_site(task->space, cpu->flow.ip, false));
	unskew_kernel_task_interrupt(task, step, cpu->flow.ip);
	if (tracer->keeps_history)
		unskew_kernel_history_add_interrupt(&cpu->kernel.history, task->top);
}

/* Returns false if the task has stopped running kernel code, as far as the trace shows. */
static bool step_on(struct tracer *tracer, struct traced_cpu *cpu)
{
	struct kernel_task *task = cpu->kernel.task;
	struct trace_place place = cpu->flow.place;
	struct pt_step step;
	enum step_end end = unskew_pt_flow_step_in_kernel(&cpu->flow, task->space, &step);

	task->time = step.time;
	account(tracer, cpu, &step, &place);
	if (end == STEP_BRANCH && !step.block->switches_task) {
		tracer->totals.gaps += !unskew_kernel_task_branch(task, &step);
		return true;
	}
	switch (end) {
	case STEP_INTERRUPT:
		task->time = cpu->flow.time;
		interrupt(tracer, cpu, &step);
		return true;
	case STEP_ABORT:
		unskew_kernel_task_forget(task);
		return true;
	case STEP_LEAVE:
		leave_for_user_code(tracer, cpu, &step);
		return false;
	case STEP_BRANCH:
	case STEP_STOP:
		park(tracer, cpu, &step);
		return false;
	default:
		tracer->totals.gaps++;
		tracer->totals.kernel_code_missing += end == STEP_NO_CODE;
		unskew_kernel_task_detach(task);
		lose_running_task(tracer, cpu);
		return false;
	}
}

void unskew_kernel_cpu_run(struct tracer *tracer, struct traced_cpu *cpu, u64 limit,
			   guint max_waiting)
{
	start(tracer, cpu);
	while (step_on(tracer, cpu)) {
		if (cpu->flow.time > limit || tracer->waiting.length >= max_waiting) {
			unskew_kernel_task_detach(cpu->kernel.task);
			return;
		}
	}
}

static void apply_switch_in(struct tracer *tracer, struct traced_cpu *cpu,
			    const struct record *record)
{
	struct kernel_cpu *kernel = &cpu->kernel;
	bool lags = task_is_known(cpu) && kernel->task->tid != record->tid;

	if (lags || !task_is_known(cpu))
		lose_running_task(tracer, cpu);
	if (kernel->recorded == UINT64_MAX)
		lose_sleepers(tracer, cpu);
	if (lags || cpu->flow.state == FLOW_ENDED)
		unskew_tracer_lose(tracer, cpu, record->tid);
	kernel->switched = false;
	kernel->recorded = record->time;
}

static void apply_switch_out(struct tracer *tracer, struct traced_cpu *cpu,
			     const struct record *record)
{
	struct kernel_cpu *kernel = &cpu->kernel;

	kernel->recorded = MAX(kernel->recorded, record->time - MIN(record->time, MAX_LAG_NS));
	/* If the trace has not been given to this task in its turn, its stack has moved unseen. */
	if (kernel->task ? !task_is_known(cpu) :
			   kernel->switched && cpu->flow.time < kernel->recorded)
		unskew_tracer_lose(tracer, cpu, record->tid);
}

/* A trace that follows tasks has ended before this record. One of a CPU goes on to the last switch. */
static void apply_exit(struct tracer *tracer, struct traced_cpu *cpu, struct kernel_task *task)
{
	task->exited = true;
	if (cpu_running(tracer, task))
		return;
	if (cpu && cpu->tid == task->tid)
		cpu->kernel.switched = true;
	remove_task(tracer, task);
}

void unskew_kernel_cpu_apply(struct tracer *tracer, struct traced_cpu *cpu,
			     const struct record *record)
{
	struct kernel_task *task = record->tid ? find_task(tracer, cpu, record->tid) : NULL;

	if (record->type == RECORD_SWITCH && cpu) {
		(record->context_switch.out ? apply_switch_out : apply_switch_in)(tracer, cpu,
										  record);
	} else if (record->type == RECORD_EXIT && task) {
		apply_exit(tracer, cpu, task);
	} else if (record->type == RECORD_FORK && task) {
		task->exited = true;
		unskew_kernel_cpu_lose(tracer, cpu, record->tid);
	} else if (record->type == RECORD_COMM && record->comm.exec && task) {
		task->execed = cpu_running(tracer, task);
		task->may_have_execed = true;
	}
}

void unskew_kernel_cpus_finish(struct tracer *tracer)
{
	g_autoptr(GList) tids = NULL;

	if (!tracer->kernel_tasks)
		return;
	tids = g_hash_table_get_keys(tracer->kernel_tasks);
	for (const GList *each = tids; each; each = each->next)
		unskew_kernel_cpu_lose(tracer, NULL, GPOINTER_TO_UINT(each->data));
	for (u32 i = 0; i < tracer->nr_cpus; i++) {
		struct kernel_cpu *kernel = &tracer->cpus[i].kernel;

		kernel->task = NULL;
		g_clear_pointer(&kernel->idle, unskew_kernel_task_free);
		g_clear_pointer(&kernel->unknown, unskew_kernel_task_free);
		unskew_kernel_history_clear(&kernel->history);
	}
	g_hash_table_remove_all(tracer->kernel_tasks);
}
