/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows user code along one trace, a block at a time. It knows nothing of threads or stacks. */
#ifndef UNSKEW_TRACE_FLOW_H
#define UNSKEW_TRACE_FLOW_H

#include "image/space.h"
#include "trace/packets.h"
#include "x86/block.h"

#define PT_RETURN_STACK 64

enum flow_state {
	FLOW_WAITING, /* at the start of a span: a stay in user code */
	FLOW_RUNNING,
	FLOW_ENDED,
};

struct pt_flow {
	struct packets packets;
	enum flow_state state;
	u64 ip;
	bool after_gap; /* user code may have run unseen since the last span */
	bool timed; /* a timing packet has come since the last span, so its start is not stale */
	u64 span; /* the TSC packet before it */
	u64 branches; /* that have run in it */

	bool compresses_returns;
	struct token next; /* read ahead, but only when there are no @bits */
	u64 bits;
	u32 nr_bits;
	u32 steps_without_packet;
	u64 returns[PT_RETURN_STACK];
	u32 return_top;
	u32 nr_returns;
};

enum step_end {
	STEP_BRANCH, /* the whole block ran, and control went on at @to */
	STEP_LEAVE, /* control left user code, and would go on at @to */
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
};

void unskew_pt_flow_init(struct pt_flow *flow, const struct trace_stream *stream,
			 const struct pt_clock *clock, struct packet_counts *counts);
/* Starts the span that is waiting; or with @follow false, passes over it as a gap. */
void unskew_pt_flow_start(struct pt_flow *flow, bool follow);
/* After anything but STEP_BRANCH, the flow has moved on to its next span. */
enum step_end unskew_pt_flow_step(struct pt_flow *flow, const struct space *space,
				  struct pt_step *step);

#endif
