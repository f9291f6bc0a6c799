// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/flow.h"

#define CONFIG_NO_RETURN_COMPRESSION BIT(11)
/* Direct jumps need no packets, so an endless loop of them would be followed for ever. */
#define MAX_STEPS_WITHOUT_PACKET 100000

static const struct token *peek(struct pt_flow *flow)
{
	if (!flow->next.type)
		unskew_packets_next(&flow->packets, &flow->next);
	return &flow->next;
}

static u64 take(struct pt_flow *flow)
{
	if (flow->next.type == TOKEN_SYNC || flow->next.type == TOKEN_LOSS)
		flow->nr_returns = 0;
	flow->next.type = TOKEN_NONE;
	flow->steps_without_packet = 0;
	return flow->next.value;
}

/*
 * With the kernel traced too, the way back from it is a plain TIP. After a gap a TIP is no place
 * to start: it may have been deferred behind bits that come after it.
 */
static void seek(struct pt_flow *flow, bool in_kernel)
{
	struct pt_clock *clock = &flow->packets.clock;
	u64 since = clock->tsc;

	flow->nr_bits = 0;
	clock->ticked = false;
	for (enum token_type type; (type = peek(flow)->type) != TOKEN_END;) {
		u64 ip = take(flow);

		flow->after_gap |= type == TOKEN_LOSS;
		if (type == TOKEN_BITS || type == TOKEN_LOSS || type == TOKEN_LEAVE || !ip)
			continue;
		if (!is_user_address(ip) || type == TOKEN_INTERRUPT ||
		    (type == TOKEN_TARGET && !in_kernel)) {
			in_kernel = !is_user_address(ip);
			continue;
		}
		/* One snapshot may repeat the end of the one before it. */
		if (flow->packets.compat || (flow->after_gap && clock->stamp &&
					     clock->tsc < since && clock->info->snapshot)) {
			flow->after_gap = true;
			continue;
		}
		flow->after_gap |= type == TOKEN_SYNC;
		flow->state = FLOW_WAITING;
		flow->ip = ip;
		flow->timed = clock->ticked;
		flow->span = clock->stamp;
		flow->branches = 0;
		return;
	}
	flow->state = FLOW_ENDED;
	flow->after_gap |= clock->info->snapshot;
}

void unskew_pt_flow_init(struct pt_flow *flow, const struct trace_stream *stream,
			 const struct pt_clock *clock, struct packet_counts *counts)
{
	*flow = (struct pt_flow){
		.compresses_returns = !(clock->info->config & CONFIG_NO_RETURN_COMPRESSION),
		.after_gap = clock->info->snapshot,
	};
	unskew_packets_init(&flow->packets, stream, clock, counts);
	seek(flow, false);
}

static enum step_end lose(struct pt_flow *flow, enum step_end why)
{
	flow->after_gap = true;
	flow->nr_returns = 0;
	seek(flow, false);
	return why;
}

void unskew_pt_flow_start(struct pt_flow *flow, bool follow)
{
	flow->state = FLOW_RUNNING;
	flow->after_gap = false;
	if (!follow)
		lose(flow, STEP_GAP);
}

/* Takes the TIP.PGD, or the TIP into a kernel that is traced. */
static enum step_end leave(struct pt_flow *flow)
{
	const struct token *next = peek(flow);
	bool in_kernel = next->type == TOKEN_TARGET && is_kernel_address(next->value);

	if (flow->nr_bits || (next->type != TOKEN_LEAVE && !in_kernel))
		return lose(flow, STEP_GAP);
	take(flow);
	seek(flow, in_kernel);
	return STEP_LEAVE;
}

static bool count_up_to(struct pt_step *step, u64 ip)
{
	u64 at = step->ip;

	for (step->count = 0; at < ip; step->count++)
		at += step->block->lengths[step->count];
	return at == ip;
}

static bool take_bit(struct pt_flow *flow, bool *bit)
{
	if (!flow->nr_bits) {
		if (peek(flow)->type != TOKEN_BITS)
			return false;
		flow->nr_bits = flow->next.nr_bits;
		flow->bits = take(flow);
	}
	flow->steps_without_packet = 0;
	*bit = flow->bits >> --flow->nr_bits & 1;
	return true;
}

/* It may follow bits that are still unused: the CPU defers a TIP to fill a TNT packet. */
static bool take_target(struct pt_flow *flow, u64 *target)
{
	if (peek(flow)->type != TOKEN_TARGET || !is_user_address(flow->next.value))
		return false;
	*target = take(flow);
	return true;
}

static bool take_return(struct pt_flow *flow, u64 *target)
{
	bool predicted = flow->nr_returns, taken;

	if (predicted) {
		flow->nr_returns--;
		*target = flow->returns[--flow->return_top % PT_RETURN_STACK];
	}
	if (flow->compresses_returns && take_bit(flow, &taken))
		return taken && predicted;
	return take_target(flow, target);
}

static void note_call(struct pt_flow *flow, u64 next)
{
	flow->returns[flow->return_top++ % PT_RETURN_STACK] = next;
	flow->nr_returns = MIN(flow->nr_returns + 1, PT_RETURN_STACK);
}

static bool take_branch(struct pt_flow *flow, struct pt_step *step)
{
	const struct block *block = step->block;
	u64 next = step->ip + block->size;
	bool taken;

	step->to = step->ip + block->target;
	switch (block->kind) {
	case INSN_PLAIN:
		step->to = next;
		return true;
	case INSN_BRANCH:
		if (!take_bit(flow, &taken))
			return false;
		step->to = taken ? step->to : next;
		return true;
	case INSN_CALL:
		if (step->to != next)
			note_call(flow, next);
		return true;
	case INSN_JUMP:
		return true;
	case INSN_INDIRECT_CALL:
		note_call(flow, next);
		return take_target(flow, &step->to);
	case INSN_INDIRECT_JUMP:
		return take_target(flow, &step->to);
	case INSN_RETURN:
		return take_return(flow, &step->to);
	default:
		return false;
	}
}

enum step_end unskew_pt_flow_step(struct pt_flow *flow, const struct space *space,
				  struct pt_step *step)
{
	step->ip = flow->ip;
	step->site = space_site(space, flow->ip, false);
	step->block = step->site ? site_block(step->site) : NULL;
	step->count = 0;
	step->time = flow->packets.clock.time;
	if (!step->block)
		return lose(flow, STEP_NO_CODE);
	while (!flow->nr_bits) {
		const struct token *next = peek(flow);

		/* Nothing shows how far the code ran before the loss. */
		if (next->type == TOKEN_LOSS || next->type == TOKEN_END)
			return lose(flow, STEP_GAP);
		if ((next->type != TOKEN_SYNC && next->type != TOKEN_INTERRUPT) ||
		    (next->value && next->value - step->ip >= step->block->size))
			break;
		if (next->type == TOKEN_SYNC) {
			take(flow);
			continue;
		}
		step->to = take(flow);
		step->time = flow->packets.clock.time;
		return count_up_to(step, step->to) ? leave(flow) : lose(flow, STEP_GAP);
	}
	step->count = step->block->count;
	if (step->block->kind == INSN_SYSCALL) {
		step->to = step->ip + step->block->size;
		step->time = flow->packets.clock.time;
		return leave(flow);
	}
	if (!take_branch(flow, step) || ++flow->steps_without_packet > MAX_STEPS_WITHOUT_PACKET) {
		step->count = 0;
		flow->packets.counts->bad++;
		return lose(flow, STEP_GAP);
	}
	flow->branches += step->block->kind != INSN_PLAIN;
	flow->ip = step->to;
	return STEP_BRANCH;
}
