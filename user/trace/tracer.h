/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs the traces of all CPUs in step with a capture's records, and keeps every thread's stack. */
#ifndef UNSKEW_TRACE_TRACER_H
#define UNSKEW_TRACE_TRACER_H

#include "image/machine.h"
#include "trace/kernel_cpu.h"
#include "trace/scout.h"

struct tracer_options {
	u64 period; /* synthesize a sample every so many instructions; 0 for none */
	bool no_recovery; /* take nothing from samples, and nothing backwards */
	struct slice_listener listener;
};

struct trace_totals {
	struct trace_counts counts;
	u64 gaps;
	u64 kernel_code_missing; /* how many of those gaps that has caused */
	u64 disagreements;
};

struct synthesized {
	u32 pid;
	u32 tid;
	u32 cpu;
	u64 time;
	const char *comm; /* the machine keeps it */
	u64 ip;
	struct site *site;
	struct link *callers;
	u32 doubts;
	struct trace_place place;
};

struct traced_cpu {
	struct pt_flow flow;
	const struct trace_stream *stream;
	bool has_task;
	u32 pid;
	u32 tid;
	u64 countdown; /* instructions before the next synthesized sample */
	struct kernel_cpu kernel;

	/* Only where the timing is too coarse to tell one span from the next. */
	struct scout *scout;
	GArray *turns;
	u64 remapped; /* when code was last replaced under the task */
	u64 pmi_token; /* of the sample at hand; 0 if its PMI cannot be told from others */
};

struct tracer {
	const struct tracer_options *options;
	struct slice_listener listener;
	const struct trace_info *info;
	struct machine *machine;
	struct traced_cpu *cpus;
	u32 nr_cpus;
	struct graph graph;
	GHashTable *threads;
	GHashTable *kernel_tasks; /* NULL unless the kernel is traced */
	GHashTable *suspended; /* by pid */
	bool keeps_history;
	GQueue waiting; /* synthesized samples, until their stacks are as whole as they will get */
	struct trace_totals totals;
};

struct tracer *unskew_tracer_new(const struct trace_store *store, const struct capture_info *info,
				 struct machine *machine, const struct tracer_options *options);
/* Whether the timing is so coarse that the tracer has to read the records once beforehand. */
bool unskew_tracer_needs_survey(const struct tracer *tracer);
bool unskew_tracer_survey(struct tracer *tracer, const struct trace_store *store,
			  struct reader *reader, GError **error);
void unskew_tracer_free(struct tracer *tracer);
/*
 * Decodes up to @record, which is not applied to the machine yet; with NULL, to the end. Returns
 * false when it has paused for unskew_tracer_take(), and wants to be called again.
 */
bool unskew_tracer_advance(struct tracer *tracer, const struct record *record);
/* Takes note of a switch, fork, exec or exit. */
void unskew_tracer_apply(struct tracer *tracer, const struct record *record);
/* The next synthesized sample, if it is ready. */
bool unskew_tracer_take(struct tracer *tracer, struct synthesized *sample, struct stack *stack);
u64 unskew_tracer_position(const struct tracer *tracer);

/* For the other files of this folder, and reconcile/meet.c. */
struct traced_cpu *unskew_tracer_cpu(const struct tracer *tracer, const struct record *record);
/* NULL if there is none, unless it is to be made. */
struct traced_thread *unskew_tracer_thread(struct tracer *tracer, u32 pid, u32 tid, bool make);
/* The trace no longer shows what that task does, in user code or in the kernel. */
void unskew_tracer_lose(struct tracer *tracer, struct traced_cpu *cpu, u32 tid);
/* Whether the span that @cpu ran last is the only one that can have ended in the sample's PMI. */
static inline bool traced_cpu_is_sure_of_pmi(const struct traced_cpu *cpu)
{
	return !cpu->scout || cpu->pmi_token;
}

/* Makes the samples that are due in @step, which ran in @task with these @callers. */
void unskew_tracer_synthesize(struct tracer *tracer, struct traced_cpu *cpu,
			      const struct thread *task, struct link *callers,
			      const struct pt_step *step, const struct trace_place *place);

#endif
