// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/tracer.h"
#include "trace/turns.h"
#include "unwind/evidence.h"

#define SYNTHESIZED_BATCH 1024
#define CONFIG_MTC BIT(9)
/* Eight ticks of the crystal are less than a switch of tasks or a PMI takes. */
#define MAX_FINE_MTC_PERIOD 3
/* A span's time may be a little early. Its thread's switch record is waited for this long. */
#define SWITCH_PATIENCE_NS 1000000

struct tracer *unskew_tracer_new(const struct trace_store *store, const struct capture_info *info,
				 struct machine *machine, const struct tracer_options *options)
{
	struct tracer *tracer = g_new0(struct tracer, 1);

	tracer->options = options;
	tracer->listener = options->listener;
	tracer->info = &info->trace;
	tracer->machine = machine;
	tracer->threads =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)unskew_traced_free);
	if (trace_has_kernel(&info->trace))
		tracer->kernel_tasks = g_hash_table_new_full(
			NULL, NULL, NULL, (GDestroyNotify)unskew_kernel_task_free);
	tracer->suspended =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)unskew_suspended_put);
	for (guint i = 0; i < info->events->len; i++)
		tracer->keeps_history |= info_event(info, i)->precise;
	tracer->nr_cpus = store->streams->len;
	tracer->cpus = g_new0(struct traced_cpu, tracer->nr_cpus);
	for (u32 i = 0; i < tracer->nr_cpus; i++) {
		struct traced_cpu *cpu = &tracer->cpus[i];

		cpu->stream = store->streams->pdata[i];
		cpu->countdown = options->period - 1;
		unskew_pt_flow_init(&cpu->flow, &tracer->graph, cpu->stream, info,
				    store->first_time, &tracer->totals.counts);
	}
	return tracer;
}

bool unskew_tracer_needs_survey(const struct tracer *tracer)
{
	const struct trace_info *info = tracer->info;

	return !(info->config & CONFIG_MTC) || trace_mtc_period(info) > MAX_FINE_MTC_PERIOD ||
	       !info->tsc_ctc_numerator || !info->tsc_ctc_denominator;
}

bool unskew_tracer_survey(struct tracer *tracer, const struct trace_store *store,
			  struct reader *reader, GError **error)
{
	g_autoptr(GPtrArray) turns = unskew_turns_survey(store, reader, error);

	for (u32 i = 0; turns && i < tracer->nr_cpus; i++) {
		struct traced_cpu *cpu = &tracer->cpus[i];

		cpu->turns = g_array_ref(turns->pdata[i]);
		cpu->scout = unskew_scout_new(cpu->stream, &reader->info, store->first_time);
	}
	return turns;
}

static void ignore_slice(const struct slice *slice G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
}

void unskew_tracer_free(struct tracer *tracer)
{
	for (struct synthesized *sample; (sample = g_queue_pop_head(&tracer->waiting));
	     g_free(sample))
		unskew_link_put(sample->callers);
	/* After an error threads are left, and their listener may be gone. */
	tracer->listener.slice = ignore_slice;
	unskew_kernel_cpus_finish(tracer);
	g_clear_pointer(&tracer->kernel_tasks, g_hash_table_unref);
	g_hash_table_unref(tracer->threads);
	g_hash_table_unref(tracer->suspended);
	for (u32 i = 0; i < tracer->nr_cpus; i++) {
		unskew_query_clear(&tracer->cpus[i].flow.query);
		g_clear_pointer(&tracer->cpus[i].scout, unskew_scout_free);
		g_clear_pointer(&tracer->cpus[i].turns, g_array_unref);
	}
	unskew_graph_clear(&tracer->graph);
	g_free(tracer->cpus);
	g_free(tracer);
}

u64 unskew_tracer_position(const struct tracer *tracer)
{
	u64 position = 0;

	for (u32 i = 0; i < tracer->nr_cpus; i++)
		position += unskew_query_position(&tracer->cpus[i].flow.query);
	return position;
}

struct traced_cpu *unskew_tracer_cpu(const struct tracer *tracer, const struct record *record)
{
	for (u32 i = 0; i < tracer->nr_cpus; i++) {
		struct traced_cpu *cpu = &tracer->cpus[i];

		if (cpu->stream->cpu == NO_CPU ? cpu->stream->tid == record->tid :
		    record->cpu == NO_CPU      ? cpu->has_task && cpu->tid == record->tid :
						 cpu->stream->cpu == record->cpu)
			return cpu;
	}
	return NULL;
}

static struct traced_thread *add_thread(struct tracer *tracer, u32 pid, u32 tid,
					const struct traced_thread *parent)
{
	struct slice_listener *listener = &tracer->listener;
	struct suspended *suspended = g_hash_table_lookup(tracer->suspended, GUINT_TO_POINTER(pid));
	struct traced_thread *thread;

	if (!suspended) {
		suspended = unskew_suspended_new();
		g_hash_table_insert(tracer->suspended, GUINT_TO_POINTER(pid), suspended);
	}
	thread = unskew_traced_new(pid, tid, parent, suspended, listener->slice ? listener : NULL,
				   tracer->keeps_history);
	g_hash_table_insert(tracer->threads, GUINT_TO_POINTER(tid), thread);
	return thread;
}

static struct traced_thread *find_thread(const struct tracer *tracer, u32 tid)
{
	return g_hash_table_lookup(tracer->threads, GUINT_TO_POINTER(tid));
}

struct traced_thread *unskew_tracer_thread(struct tracer *tracer, u32 pid, u32 tid, bool make)
{
	struct traced_thread *thread = find_thread(tracer, tid);

	return thread || !make ? thread : add_thread(tracer, pid, tid, NULL);
}

static void lose_user_stack(struct tracer *tracer, u32 tid)
{
	struct traced_thread *thread = find_thread(tracer, tid);

	if (thread && thread->placed)
		unskew_traced_lose(thread);
}

void unskew_tracer_lose(struct tracer *tracer, struct traced_cpu *cpu, u32 tid)
{
	if (tracer->kernel_tasks)
		unskew_kernel_cpu_lose(tracer, cpu, tid);
	lose_user_stack(tracer, tid);
}

static void end_span(struct tracer *tracer, struct traced_cpu *cpu, struct traced_thread *thread,
		     struct pt_step *step, enum step_end end)
{
	if (end == STEP_LEAVE && cpu->flow.entered)
		unskew_kernel_finish_trap(step, space_site(tracer->machine->kernel_space,
							   cpu->flow.ip, false));
	if (end == STEP_NO_CODE && step->site)
		step->site->binary->spans_cut++;
	if (end == STEP_LEAVE)
		unskew_traced_leave(thread, step);
	if (end != STEP_LEAVE || (cpu->flow.after_gap && cpu->flow.state != FLOW_ENDED)) {
		tracer->totals.gaps++;
		unskew_traced_lose(thread);
		unskew_tracer_lose(tracer, cpu, cpu->tid);
	}
}

/* Most nodes of a full graph are of processes and mappings that are gone. */
static void renew_graph(struct tracer *tracer)
{
	unskew_graph_clear(&tracer->graph);
	for (u32 i = 0; i < tracer->nr_cpus; i++)
		unskew_pt_flow_forget_nodes(&tracer->cpus[i].flow);
}

/*
 * Passes over the branches that leave the stack alone, up to the next sample that is due. Returns
 * whether there were any.
 */
static bool skim(struct traced_cpu *cpu, struct traced_thread *thread, const struct space *space,
		 u64 limit)
{
	u64 count = unskew_pt_flow_skim(&cpu->flow, space, cpu->countdown, limit, thread->keeps_sp);

	cpu->countdown -= count;
	thread->history.instructions += count;
	return count;
}

/* Runs a CPU to the end of its span, or past the time @limit, or until a batch is synthesized. */
static void run(struct tracer *tracer, struct traced_cpu *cpu, u64 limit, guint max_waiting)
{
	const struct thread *task = unskew_machine_thread(tracer->machine, cpu->pid, cpu->tid);
	struct traced_thread *thread = unskew_tracer_thread(tracer, cpu->pid, cpu->tid, true);
	struct pt_flow *flow = &cpu->flow;
	/* Slices and histories have to see every branch. */
	bool skims = !thread->slices.listener && !thread->history.buffer;
	enum step_end end = STEP_BRANCH;
	struct pt_step step;

	if (unskew_graph_is_full(&tracer->graph))
		renew_graph(tracer);
	if (flow->state == FLOW_WAITING && flow->after_gap)
		unskew_tracer_lose(tracer, cpu, cpu->tid);
	if (flow->state == FLOW_WAITING || !thread->running) {
		unskew_pt_flow_start(flow, true);
		unskew_traced_enter(thread, task->space, flow->ip, flow->time);
	}
	do {
		struct trace_place place;

		if (skims && skim(cpu, thread, task->space, limit) && flow->time > limit)
			return;
		place = flow->place;
		end = unskew_pt_flow_step(flow, task->space, &step);
		if (cpu->countdown < step.count)
			unskew_tracer_synthesize(tracer, cpu, task, thread->top, &step, &place);
		cpu->countdown -= step.count;
		if (step.begins_transaction)
			unskew_traced_begin_transaction(thread);
		if (end == STEP_BRANCH)
			unskew_traced_branch(thread, task->space, &step);
		else if (end == STEP_ABORT)
			unskew_traced_abort(thread, task->space, &step);
		else
			end_span(tracer, cpu, thread, &step, end);
		/* The stack that it has resumed may have been suspended on another CPU just now. */
	} while (end == STEP_BRANCH && !thread->has_switched && flow->time <= limit &&
		 tracer->waiting.length < max_waiting);
}

/* The turn in which the waiting span ran; NULL if it can have run in another, or in other code. */
static const struct turn *turn_of_span(const struct traced_cpu *cpu)
{
	u64 deadline = unskew_scout_deadline(cpu->scout, &cpu->flow);

	if (cpu->remapped > cpu->flow.time)
		return NULL;
	return unskew_turns_sole(cpu->turns, cpu->flow.time, deadline);
}

/* A span of unsure time is left until it has surely run, so that its code is mapped by then. */
static bool is_held_back(const struct traced_cpu *cpu, u64 now)
{
	const struct turn *turn;

	if (!cpu->scout || cpu->flow.state != FLOW_WAITING || cpu->flow.tokens < cpu->pmi_token)
		return false;
	turn = turn_of_span(cpu);
	return turn && now < MIN(turn->end, unskew_scout_deadline(cpu->scout, &cpu->flow));
}

/* Whether it is certain which thread has run the CPU's next span. */
static bool knows_task(const struct traced_cpu *cpu)
{
	const struct turn *turn;

	if (!cpu->has_task || !cpu->scout || cpu->flow.state != FLOW_WAITING)
		return cpu->has_task;
	turn = turn_of_span(cpu);
	return turn && turn->tid == cpu->tid;
}

/* The time up to which @cpu has to run for @record; 0 if it need not run. */
static u64 limit_for(const struct tracer *tracer, const struct traced_cpu *cpu,
		     const struct traced_cpu *sampled, const struct record *record)
{
	const struct pt_flow *flow = &cpu->flow;
	u64 limit = record ? record->time : UINT64_MAX;

	if (flow->state == FLOW_ENDED)
		return 0;
	if (cpu == sampled) {
		if (flow->state == FLOW_RUNNING && !is_kernel_address(flow->ip))
			return UINT64_MAX;
		if (record->sample.pmi_tsc)
			limit = tsc_to_time(tracer->info, record->sample.pmi_tsc);
	}
	if (is_kernel_address(flow->ip))
		return flow->time <= limit && !(record && unskew_kernel_cpu_waits(cpu)) ? limit : 0;
	if (!cpu->has_task && !cpu->scout && record)
		limit -= MIN(limit, SWITCH_PATIENCE_NS);
	return flow->time <= limit && !is_held_back(cpu, limit) ? limit : 0;
}

static void set_task(struct tracer *tracer, struct traced_cpu *cpu, const struct record *record)
{
	cpu->has_task = true;
	cpu->pid = record->pid;
	cpu->tid = record->tid;
	if (cpu->flow.after_gap)
		unskew_tracer_lose(tracer, cpu, record->tid);
}

/*
 * Runs the CPUs, the earliest first, until each has reached @record. Returns false if it has paused
 * because @max_waiting synthesized samples wait.
 */
static bool run_due(struct tracer *tracer, const struct traced_cpu *sampled,
		    const struct record *record, guint max_waiting)
{
	while (tracer->waiting.length < max_waiting) {
		struct traced_cpu *first = NULL;

		for (u32 i = 0; i < tracer->nr_cpus; i++) {
			struct traced_cpu *cpu = &tracer->cpus[i];

			if (limit_for(tracer, cpu, sampled, record) &&
			    (!first || cpu->flow.time < first->flow.time))
				first = cpu;
		}
		if (!first)
			return true;
		if (is_kernel_address(first->flow.ip)) {
			unskew_kernel_cpu_run(tracer, first,
					      limit_for(tracer, first, sampled, record),
					      max_waiting);
			continue;
		}
		if (knows_task(first)) {
			run(tracer, first, limit_for(tracer, first, sampled, record), max_waiting);
			continue;
		}
		if (first->has_task)
			unskew_tracer_lose(tracer, first, first->tid);
		tracer->totals.gaps++;
		unskew_pt_flow_start(&first->flow, false);
	}
	return false;
}

/*
 * The index of the token for the sample's PMI, or 0 if that cannot be told. A PMI that lands in the
 * kernel may have come in any system call.
 */
static u64 find_pmi(struct traced_cpu *cpu, const struct record *record)
{
	const struct sample *sample = &record->sample;
	const struct regs *regs = unskew_user_regs(sample);

	if ((sample->flags & SAMPLE_PMI_IN_KERNEL) || !regs_has(regs, REG_IP))
		return 0;
	return unskew_scout_find(cpu->scout, &cpu->flow, regs->value[REG_IP],
				 sample->pmi_tsc ? tsc_to_time(cpu->flow.info, sample->pmi_tsc) :
						   record->time);
}

bool unskew_tracer_advance(struct tracer *tracer, const struct record *record)
{
	guint max_waiting = tracer->waiting.length + SYNTHESIZED_BATCH;
	struct traced_cpu *sampled = NULL;

	if (record && record->type == RECORD_SAMPLE)
		sampled = unskew_tracer_cpu(tracer, record);
	if (!run_due(tracer, sampled, record, max_waiting))
		return false;
	if (sampled && sampled->scout) {
		sampled->pmi_token = find_pmi(sampled, record);
		return run_due(tracer, sampled, record, max_waiting);
	}
	if (!record) {
		unskew_kernel_cpus_finish(tracer);
		g_hash_table_remove_all(tracer->threads);
		g_hash_table_remove_all(tracer->suspended);
	}
	return true;
}

/* A lost switch record would give one thread's calls to another. */
static void forget_task(struct tracer *tracer, struct traced_cpu *cpu)
{
	unskew_tracer_lose(tracer, cpu, cpu->tid);
	cpu->has_task = false;
	if (tracer->kernel_tasks)
		unskew_kernel_cpu_lose_records(tracer, cpu);
}

static void apply_loss(struct tracer *tracer, struct traced_cpu *cpu, enum loss_kind kind)
{
	if (kind == LOSS_SIDEBAND && cpu)
		forget_task(tracer, cpu);
	for (u32 i = 0; kind == LOSS_CHUNKS && i < tracer->nr_cpus; i++)
		forget_task(tracer, &tracer->cpus[i]);
}

/* A span that is held back may have run in the old code or in the new. */
static void apply_mapping(struct tracer *tracer, const struct record *record)
{
	for (u32 i = 0; i < tracer->nr_cpus; i++) {
		struct traced_cpu *cpu = &tracer->cpus[i];
		const struct mapping *old;
		const struct space *space;

		if (!cpu->scout || !cpu->has_task || cpu->pid != record->pid)
			continue;
		space = unskew_machine_thread(tracer->machine, cpu->pid, cpu->tid)->space;
		old = unskew_space_mapping_from(space, record->mapping.start);
		if (old && old->start < record->mapping.start + record->mapping.size)
			cpu->remapped = record->time;
	}
}

/* A thread whose spans are held back may still be at an earlier fork. */
static const struct traced_thread *parent_of(const struct tracer *tracer,
					     const struct record *record)
{
	if (record->task.parent_pid == record->pid || unskew_tracer_needs_survey(tracer))
		return NULL;
	return find_thread(tracer, record->task.parent_tid);
}

static void apply_exec(struct tracer *tracer, const struct record *record)
{
	struct traced_thread *thread = find_thread(tracer, record->tid);

	lose_user_stack(tracer, record->tid);
	if (thread)
		unskew_suspended_forget(thread->suspended);
}

static void apply_exit(struct tracer *tracer, const struct record *record)
{
	g_hash_table_remove(tracer->threads, GUINT_TO_POINTER(record->tid));
	/* Threads that outlive their leader keep a reference. */
	if (record->tid == record->pid)
		g_hash_table_remove(tracer->suspended, GUINT_TO_POINTER(record->pid));
}

void unskew_tracer_apply(struct tracer *tracer, const struct record *record)
{
	struct traced_cpu *cpu = unskew_tracer_cpu(tracer, record);

	if (tracer->kernel_tasks)
		unskew_kernel_cpu_apply(tracer, cpu, record);
	/* A thread's own stream needs no switch records, only the thread's process. */
	if (cpu && cpu->stream->cpu == NO_CPU && record->type != RECORD_TRACE) {
		if (!cpu->has_task)
			set_task(tracer, cpu, record);
	} else if (record->type == RECORD_SWITCH && !record->context_switch.out) {
		if (cpu)
			set_task(tracer, cpu, record);
		else
			unskew_tracer_lose(tracer, NULL, record->tid);
	} else if (record->type == RECORD_SWITCH && cpu && cpu->tid == record->tid) {
		cpu->has_task = false;
	}
	if (record->type == RECORD_FORK && record->pid == record->tid)
		add_thread(tracer, record->pid, record->tid, parent_of(tracer, record));
	else if (record->type == RECORD_MAPPING)
		apply_mapping(tracer, record);
	else if (record->type == RECORD_COMM && record->comm.exec)
		apply_exec(tracer, record);
	else if (record->type == RECORD_EXIT)
		apply_exit(tracer, record);
	else if (record->type == RECORD_LOSS)
		apply_loss(tracer, cpu, record->loss.kind);
}
