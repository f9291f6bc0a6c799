/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Follows the code along one trace, a block at a time. It knows nothing of threads or stacks. The
 * kernel's code is followed only if the capture has all of it.
 */
#ifndef UNSKEW_TRACE_FLOW_H
#define UNSKEW_TRACE_FLOW_H

#include "image/space.h"
#include "trace/graph.h"
#include "trace/query.h"

#define PT_RETURN_STACK 64

enum flow_state {
	FLOW_WAITING, /* at the start of a span: a stay in user code, or in the kernel's */
	FLOW_RUNNING,
	FLOW_ENDED,
};

/* Names a place in one CPU's trace. */
struct trace_place {
	u64 span; /* the TSC at its start, as far as the timing packets tell */
	u64 span_id; /* the TSC of the PSB before it, plus the number of spans begun since */
	u64 branch; /* how many have run in it */
};

/* A call that the CPU remembers, so that the trace has only a bit for its return. */
struct pt_return {
	u64 ip;
	struct node *call; /* or NULL; the node behind it is the one that is returned to */
};

struct pt_flow {
	struct query query;
	const struct trace_info *info;
	enum flow_state state;
	u64 ip;
	u64 tsc; /* of the last that was taken from the trace */
	u64 time; /* the same, on the perf clock */
	u64 tokens; /* that have been taken */
	bool after_gap; /* user code may have run unseen since the last span */
	struct trace_place place;
	bool with_kernel; /* then each interrupt and each PSB starts a new place too */
	bool entered; /* the waiting span is the kernel's, and user code has just led there */

	struct token next; /* read ahead */
	struct graph *graph; /* which all flows share */
	struct node *last; /* one that is likely to lead to @ip, or NULL */
	u32 steps_without_packet;
	struct pt_return returns[PT_RETURN_STACK];
	u32 return_top;
	u32 nr_returns;
	bool missed_calls; /* the CPU may know of returns that @returns lacks */
};

enum step_end {
	STEP_BRANCH, /* the whole block ran, and control went on at @to */
	STEP_LEAVE, /* control left user code, and would go on at @to; or left the kernel for @to */
	STEP_INTERRUPT, /* the kernel was interrupted at @to, and the flow is at the handler */
	STEP_STOP, /* the kernel has turned the trace off */
	STEP_ABORT, /* a transaction was undone, and control went on at @to */
	STEP_GAP, /* the trace was lost, or it does not fit the code */
	STEP_NO_CODE,
};

struct pt_step {
	u64 ip;
	struct site *site;
	const struct block *block;
	u32 count; /* of the block's instructions that ran */
	u64 to;
	u64 time;
	bool begins_transaction;
	bool is_ordinary; /* as for a node; false if the block has none */
};

void unskew_pt_flow_init(struct pt_flow *flow, struct graph *graph,
			 const struct trace_stream *stream, const struct capture_info *info,
			 u64 near, struct trace_counts *counts);
/* Has to be called when the graph is cleared. */
void unskew_pt_flow_forget_nodes(struct pt_flow *flow);
/* Starts the span that is waiting; or with @follow false, passes over it as a gap. */
void unskew_pt_flow_start(struct pt_flow *flow, bool follow);
/*
 * Takes as many steps in user code as it can without telling of each: those through ordinary blocks
 * that end in a conditional branch, or with @past_jumps in a direct jump too. It stops before any
 * event of the trace, and once the time is past @limit. Returns the instructions that have run, which
 * are at most @budget.
 */
u64 unskew_pt_flow_skim(struct pt_flow *flow, const struct space *space, u64 budget, u64 limit,
			bool past_jumps);
/*
 * Follows the next block of user code, and describes in @step what ran of it. Nothing is guessed:
 * if the trace does not fit the code, the step ends with STEP_GAP. After anything but STEP_BRANCH,
 * STEP_INTERRUPT and STEP_ABORT, the flow has moved on to its next span.
 */
enum step_end unskew_pt_flow_step(struct pt_flow *flow, const struct space *space,
				  struct pt_step *step);
/* The same for the kernel's code. */
enum step_end unskew_pt_flow_step_in_kernel(struct pt_flow *flow, const struct space *space,
					    struct pt_step *step);

#endif
