/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Witnesses in, one stack and its verdict out. */
#ifndef UNSKEW_RECONCILE_RECONCILE_H
#define UNSKEW_RECONCILE_RECONCILE_H

#include <linux/perf_event.h>

#include "capture/info.h"
#include "unwind/stack.h"

enum method {
	METHOD_BEST,
	METHOD_NAIVE,
	METHOD_PMI,
	METHOD_SPLICE,
	METHOD_PEBS,
	METHOD_FP,
	METHOD_LBR,
	METHOD_PT,
	METHOD_KERNEL,
	NR_METHODS,
};

extern const char *const unskew_method_names[NR_METHODS];

/* The taken branches before a PMI, newest first: from the LBR, or from a trace. */
struct branch_record {
	const struct branch *branches;
	u32 nr;
	bool reaches_event; /* it is known to go back far enough */
	double events_per_instruction; /* 0 unless it is from a trace, which has no cycle counts */
};

/* What a trace says of the user stack at a sample's PMI. */
struct traced {
	struct stack own;
	struct stack joined; /* the unwinder's, carried on by the trace */
	u32 disagreement; /* the first frame at which the two differ, or 0 */
	struct branch_record branches;
};

/* One sample, and all that is needed to judge it. */
struct evidence {
	const struct sample *sample;
	const struct event_info *event;
	struct space *space;
	const struct traced *traced; /* NULL unless the sample was found in a trace */
	bool foreign; /* from another architecture */
	GPtrArray *notes; /* if not NULL, gets a line for each step of the reasoning */

	/* Found on the way. */
	int window; /* instructions from the PEBS instant to the PMI; -1 if unknown */

	/* How far the counter runs on after the last instruction, from samples with one place. */
	double latency;
	u32 latency_samples;

	GHashTable *edges; /* see odds.h */
	u64 stacks_learned;

	/* Room to work in, kept from one sample to the next. */
	struct stack pmi;
	struct stack guide;
	struct stack rival;
	struct stack trial;
	GHashTable *hidden_callers;
};

void unskew_reconcile(struct evidence *evidence, enum method method, struct stack *stack);
/* Lets later samples profit from this one's best stack. Once for each sample. */
void unskew_evidence_learn(struct evidence *evidence, const struct stack *stack);
/* Whether the sample holds what @method needs. */
bool unskew_method_applies(const struct evidence *evidence, enum method method);
/* Whether nothing ran between the PEBS record and the PMI, or there was only one instant. */
bool unskew_window_is_empty(const struct evidence *evidence);
/* The user registers at the PMI, wherever it landed. */
const struct regs *unskew_user_regs(const struct sample *sample);
/* How badly a window of @distance events explains the counter's run-on. It ranks, never proves. */
u64 unskew_run_on_error(const struct evidence *evidence, u64 distance);
void unskew_run_on_learn(struct evidence *evidence, u64 distance);
void unskew_evidence_clear(struct evidence *evidence);
void unskew_evidence_add_note(struct evidence *evidence, const char *format, ...) __printf(2, 3);

#define evidence_note(evidence, ...) \
	((evidence)->notes ? unskew_evidence_add_note(evidence, __VA_ARGS__) : (void)0)

static inline bool is_precise(const struct evidence *evidence)
{
	return evidence->event->precise && evidence->event->type != PERF_TYPE_SOFTWARE;
}

#endif
