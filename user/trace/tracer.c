// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/tracer.h"
#include "unwind/evidence.h"

#define SYNTHESIZED_BATCH 1024
/* A span's time may be a little early. Its thread's switch record is waited for this long. */
#define SWITCH_PATIENCE_NS 1000000

struct tracer *unskew_tracer_new(const struct trace_store *store, const struct capture_info *info,
				 struct machine *machine, const struct tracer_options *options)
{
	struct tracer *tracer = g_new0(struct tracer, 1);
	struct pt_clock clock;

	tracer->options = options;
	tracer->listener = options->listener;
	tracer->info = &info->trace;
	tracer->machine = machine;
	tracer->threads =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)unskew_traced_free);
	for (guint i = 0; i < info->events->len; i++)
		tracer->keeps_history |= info_event(info, i)->precise;
	tracer->nr_cpus = store->streams->len;
	tracer->cpus = g_new0(struct traced_cpu, tracer->nr_cpus);
	unskew_pt_clock_init(&clock, tracer->info, store->first_time);
	for (u32 i = 0; i < tracer->nr_cpus; i++) {
		struct traced_cpu *cpu = &tracer->cpus[i];

		cpu->stream = store->streams->pdata[i];
		cpu->countdown = options->period - 1;
		unskew_pt_flow_init(&cpu->flow, cpu->stream, &clock, &tracer->totals.counts);
	}
	return tracer;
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
	g_hash_table_unref(tracer->threads);
	for (u32 i = 0; i < tracer->nr_cpus; i++)
		unskew_packets_clear(&tracer->cpus[i].flow.packets);
	g_free(tracer->cpus);
	g_free(tracer);
}

u64 unskew_tracer_position(const struct tracer *tracer)
{
	u64 position = 0;

	for (u32 i = 0; i < tracer->nr_cpus; i++)
		position += unskew_packets_position(&tracer->cpus[i].flow.packets);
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
	const struct slice_listener *listener = &tracer->listener;
	struct traced_thread *thread = unskew_traced_new(
		pid, tid, parent, listener->slice ? listener : NULL, tracer->keeps_history);

	g_hash_table_insert(tracer->threads, GUINT_TO_POINTER(tid), thread);
	return thread;
}

static struct traced_thread *find_thread(const struct tracer *tracer, u32 tid)
{
	return g_hash_table_lookup(tracer->threads, GUINT_TO_POINTER(tid));
}

static void lose_thread(struct tracer *tracer, u32 tid)
{
	struct traced_thread *thread = find_thread(tracer, tid);

	if (thread && thread->placed)
		unskew_traced_lose(thread);
}

static void end_span(struct tracer *tracer, struct traced_cpu *cpu, struct traced_thread *thread,
		     const struct pt_step *step, enum step_end end)
{
	if (end == STEP_NO_CODE && step->site)
		step->site->binary->spans_cut++;
	if (end == STEP_LEAVE)
		unskew_traced_leave(thread, step);
	if (end != STEP_LEAVE || (cpu->flow.after_gap && cpu->flow.state != FLOW_ENDED)) {
		tracer->totals.gaps++;
		unskew_traced_lose(thread);
	}
}

/* Runs a CPU to the end of its span, or past the time @limit, or until a batch is synthesized. */
static void run(struct tracer *tracer, struct traced_cpu *cpu, u64 limit, guint max_waiting)
{
	const struct thread *task = unskew_machine_thread(tracer->machine, cpu->pid, cpu->tid);
	struct traced_thread *thread = find_thread(tracer, cpu->tid) ?:
					       add_thread(tracer, cpu->pid, cpu->tid, NULL);
	struct pt_flow *flow = &cpu->flow;
	enum step_end end = STEP_BRANCH;
	struct pt_step step;

	if (flow->state == FLOW_WAITING && flow->after_gap)
		lose_thread(tracer, cpu->tid);
	if (flow->state == FLOW_WAITING || !thread->running) {
		unskew_pt_flow_start(flow, true);
		unskew_traced_enter(thread, task->space, flow->ip, flow->packets.clock.time);
	}
	do {
		u64 span = flow->span, branch = flow->branches;

		end = unskew_pt_flow_step(flow, task->space, &step);
		if (cpu->countdown < step.count)
			unskew_tracer_synthesize(tracer, cpu, thread, &step,
						 (struct synthesized){ .span = span,
								       .branch = branch });
		cpu->countdown -= step.count;
		if (end == STEP_BRANCH)
			unskew_traced_branch(thread, task->space, &step);
		else
			end_span(tracer, cpu, thread, &step, end);
	} while (end == STEP_BRANCH && flow->packets.clock.time <= limit &&
		 tracer->waiting.length < max_waiting);
}

/* Without a fresh time, only its place tells the span that ends in a PMI from those behind it. */
static bool is_at_pmi(const struct tracer *tracer, const struct traced_cpu *cpu,
		      const struct sample *sample)
{
	const struct traced_thread *thread = find_thread(tracer, cpu->tid);

	return thread && thread->placed && thread->history.instructions &&
	       thread->ip == unskew_user_regs(sample)->value[REG_IP];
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
		if (flow->state == FLOW_RUNNING)
			return UINT64_MAX;
		if (!flow->timed && is_at_pmi(tracer, cpu, &record->sample))
			return 0;
		if (record->sample.pmi_tsc)
			limit = unskew_tsc_to_time(tracer->info, record->sample.pmi_tsc);
	}
	if (!cpu->has_task && record)
		limit -= MIN(limit, SWITCH_PATIENCE_NS);
	return flow->packets.clock.time <= limit ? limit : 0;
}

static void set_task(struct tracer *tracer, struct traced_cpu *cpu, const struct record *record)
{
	cpu->has_task = true;
	cpu->pid = record->pid;
	cpu->tid = record->tid;
	if (cpu->flow.after_gap)
		lose_thread(tracer, record->tid);
}

bool unskew_tracer_advance(struct tracer *tracer, const struct record *record)
{
	guint max_waiting = tracer->waiting.length + SYNTHESIZED_BATCH;
	const struct traced_cpu *sampled = NULL;

	if (record && record->type == RECORD_SAMPLE)
		sampled = unskew_tracer_cpu(tracer, record);
	while (tracer->waiting.length < max_waiting) {
		struct traced_cpu *first = NULL;

		for (u32 i = 0; i < tracer->nr_cpus; i++) {
			struct traced_cpu *cpu = &tracer->cpus[i];

			if (limit_for(tracer, cpu, sampled, record) &&
			    (!first ||
			     cpu->flow.packets.clock.time < first->flow.packets.clock.time))
				first = cpu;
		}
		if (!first) {
			if (!record)
				g_hash_table_remove_all(tracer->threads);
			return true;
		}
		if (first->has_task) {
			run(tracer, first, limit_for(tracer, first, sampled, record), max_waiting);
		} else {
			tracer->totals.gaps++;
			unskew_pt_flow_start(&first->flow, false);
		}
	}
	return false;
}

/* A lost switch record would give one thread's calls to another. */
static void forget_task(struct tracer *tracer, struct traced_cpu *cpu)
{
	lose_thread(tracer, cpu->tid);
	cpu->has_task = false;
}

static void apply_loss(struct tracer *tracer, struct traced_cpu *cpu, enum loss_kind kind)
{
	if (kind == LOSS_SIDEBAND && cpu)
		forget_task(tracer, cpu);
	for (u32 i = 0; kind == LOSS_CHUNKS && i < tracer->nr_cpus; i++)
		forget_task(tracer, &tracer->cpus[i]);
}

void unskew_tracer_apply(struct tracer *tracer, const struct record *record)
{
	struct traced_cpu *cpu = unskew_tracer_cpu(tracer, record);

	/* A thread's own stream needs no switch records, only the thread's process. */
	if (cpu && cpu->stream->cpu == NO_CPU && record->type != RECORD_TRACE) {
		if (!cpu->has_task)
			set_task(tracer, cpu, record);
	} else if (record->type == RECORD_SWITCH && !record->context_switch.out) {
		if (cpu)
			set_task(tracer, cpu, record);
		else
			lose_thread(tracer, record->tid);
	} else if (record->type == RECORD_SWITCH && cpu && cpu->tid == record->tid) {
		cpu->has_task = false;
	}
	if (record->type == RECORD_FORK && record->pid == record->tid)
		add_thread(tracer, record->pid, record->tid,
			   record->task.parent_pid != record->pid ?
				   find_thread(tracer, record->task.parent_tid) :
				   NULL);
	else if (record->type == RECORD_COMM && record->comm.exec)
		lose_thread(tracer, record->tid);
	else if (record->type == RECORD_EXIT)
		g_hash_table_remove(tracer->threads, GUINT_TO_POINTER(record->tid));
	else if (record->type == RECORD_LOSS)
		apply_loss(tracer, cpu, record->loss.kind);
}
