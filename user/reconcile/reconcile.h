/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the witnesses of one sample into one stack, with its proof and its doubts. */
#ifndef UNSKEW_RECONCILE_RECONCILE_H
#define UNSKEW_RECONCILE_RECONCILE_H

#include "reconcile/run_on.h"
#include "repair/guess.h"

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
	METHOD_ORC,
	METHOD_SFRAME,
	NR_METHODS,
};

extern const char *const unskew_method_names[NR_METHODS];

/* The taken branches before a PMI, newest first: from the LBR, or from a trace. */
struct branch_record {
	const struct branch *branches;
	u32 nr;
	bool from_trace;
	bool reaches_event; /* it is known to go back far enough */
	bool may_stop_early; /* the newest branches may be missing */
	double events_per_instruction; /* 0 unless it is from a trace, which has no cycle counts */
	GArray *turnings; /* a trace's, if it has any: see trace/thread.h */
	u64 pmi_tsc; /* of the sample that a trace has handed them over for */
	u64 nr_ever; /* the branches that their numbers count */
};

/* What a trace says of the user stack at a sample's PMI. */
struct traced {
	struct stack own;
	struct stack joined; /* the unwinder's, carried on by the trace */
	u32 disagreement; /* the first frame at which the two differ, or 0 */
	struct branch_record branches;
};

/* What a trace says of the kernel's frames at a sample's PMI. These stacks have no user frames. */
struct kernel_trace {
	struct stack own;
	struct stack joined; /* the unwinder's, confirmed, put right or carried on by the trace */
	u32 disagreement; /* the first frame at which the two differ, or 0 */
	bool refuted; /* there the unwinder has two sources, and its frames are kept */
	const struct link *pmi; /* the interrupted IP and its callers; may be NULL if @refuted */
	const struct link *entry; /* the first user frame of those, or NULL */
	const struct kernel_history *history;
};

/* Whether the trace itself has shown this frame of its own stack, and not an earlier sample. */
static inline bool frame_is_traced(const struct frame *frame)
{
	return frame->source == SOURCE_PT && !frame->doubts;
}

/* What has been learnt across samples. It ranks guesses, and never grants a proof. */
struct experience {
	struct odds odds;
	struct latency latencies[MAX_RECORDED_EVENTS];
	u64 lbrs; /* of PMIs in user code, behind a window */
	u64 early_lbrs; /* those that stopped short of their PMI */
};

/* Room to work in, kept from one sample to the next only to save allocating it. */
struct scratch {
	struct stack pmi;
	struct stack guide;
	struct stack rival;
	struct stack trial;
	struct stack guess;
	struct traced traced;
	struct kernel_trace kernel_trace;
};

struct reconciler {
	const struct evidence *evidence; /* the current sample */
	const struct kernel_trace *kernel_trace; /* of that sample, or NULL */
	struct experience experience;
	struct scratch scratch;
	int window; /* instructions from the PEBS instant to the PMI; -1 if they are not known */
};

/* Each event runs on in a unit of its own. */
#define latency_of(reconciler) \
	(&(reconciler)         \
		  ->experience \
		  .latencies[(reconciler)->evidence->sample->event % MAX_RECORDED_EVENTS])

/*
 * Fills @stack with what @method makes of the reconciler's current sample. It always has a frame: a
 * method that does not apply gives the sample's IP, and ends with END_NO_WITNESS. Only the stack of
 * METHOD_BEST is meant for unskew_judge().
 */
void unskew_reconcile(struct reconciler *reconciler, enum method method, struct stack *stack);
/* Lets later samples profit from this one's best stack. Once for each sample. */
void unskew_reconciler_learn(struct reconciler *reconciler, const struct stack *stack);
void unskew_reconciler_clear(struct reconciler *reconciler);
/* Whether the sample holds what @method needs. */
bool unskew_method_applies(const struct reconciler *reconciler, enum method method);

#endif
