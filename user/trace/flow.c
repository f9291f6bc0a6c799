// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/flow.h"

#define CONFIG_NO_RETURN_COMPRESSION BIT(11)
/* Direct jumps need no packets, so an endless loop of them would be followed for ever. */
#define MAX_STEPS_WITHOUT_PACKET 100000

static const struct token *peek(struct pt_flow *flow)
{
	if (!flow->next.type && flow->query.status)
		unskew_query_token(&flow->query, &flow->next);
	return &flow->next;
}

static void set_time(struct pt_flow *flow, u64 tsc)
{
	if (tsc == flow->tsc)
		return;
	flow->tsc = tsc;
	flow->time = tsc_to_time(flow->info, tsc);
}

static void forget_returns(struct pt_flow *flow)
{
	flow->nr_returns = 0;
	flow->missed_calls = true;
}

static struct token take(struct pt_flow *flow)
{
	struct token token = flow->next;

	if (token.type == TOKEN_SYNC || token.type == TOKEN_LOSS) {
		flow->nr_returns = 0;
		flow->missed_calls = false;
	}
	flow->next.type = TOKEN_BRANCH;
	flow->steps_without_packet = 0;
	flow->tokens = token.index;
	set_time(flow, token.tsc);
	return token;
}

/* Takes whatever comes next. A branch is a token too, with its target if the trace has one. */
static struct token take_any(struct pt_flow *flow)
{
	struct token branch = { TOKEN_BRANCH };

	if (peek(flow)->type)
		return take(flow);
	branch.ip = unskew_query_skip(&flow->query);
	branch.span_id = flow->query.span_id;
	set_time(flow, flow->query.tsc);
	return branch;
}

/*
 * Whether @start is no real start of a span, given the @next token. After an overflow, libipt's
 * cure for erratum SKD010 resumes at the IP of the next PSB+. By erratum BDM70, a PSB+ may have an
 * IP although tracing is still off.
 */
static bool is_premature(const struct token *start, const struct token *next)
{
	if (start->type == TOKEN_LOSS)
		return next->type == TOKEN_SYNC && next->ip == start->ip;
	return start->type == TOKEN_SYNC && next->type == TOKEN_ENTER;
}

static void wait_at(struct pt_flow *flow, u64 ip, u64 span_id)
{
	flow->state = FLOW_WAITING;
	flow->ip = ip;
	flow->place = (struct trace_place){ flow->tsc, span_id, 0 };
}

/* Counts a span that starts without a TIP.PGE, and which the query therefore has not counted. */
static u64 count_span(struct pt_flow *flow)
{
	return ++flow->query.span_id;
}

/*
 * Passes over the trace up to the next place at which a span starts, and waits there.
 *
 * With the kernel traced too, the way back from it is a plain TIP. After a gap a TIP is no place to
 * start: it may have been deferred behind bits that come after it.
 */
static void seek(struct pt_flow *flow, bool in_kernel)
{
	u64 since = flow->tsc;

	flow->entered = false;
	for (struct token token; (token = take_any(flow)).type != TOKEN_END;) {
		bool breaks_in = token.type == TOKEN_INTERRUPT || token.type == TOKEN_ABORT;
		u64 ip = breaks_in ? token.to : token.ip;

		flow->after_gap |= token.type == TOKEN_LOSS;
		if (!ip || token.type == TOKEN_TRANSACTION)
			continue;
		if (flow->with_kernel) {
			if (!token.type && is_kernel_address(ip) == in_kernel)
				continue;
			if (!token.type || token.type == TOKEN_INTERRUPT)
				token.span_id = count_span(flow);
		} else if (!is_user_address(ip) || breaks_in || (!token.type && !in_kernel)) {
			in_kernel = !is_user_address(ip);
			continue;
		}
		in_kernel = is_kernel_address(ip);
		/* libipt reports the execution mode only after the start, so that is read ahead. */
		peek(flow);
		if (is_premature(&token, &flow->next))
			continue;
		/* One snapshot may repeat the end of the one before it. */
		if ((flow->query.compat && !in_kernel) ||
		    (flow->after_gap && flow->tsc < since && flow->info->snapshot)) {
			flow->after_gap = true;
			forget_returns(flow);
			continue;
		}
		flow->after_gap |= token.type == TOKEN_SYNC;
		wait_at(flow, ip, token.span_id);
		return;
	}
	flow->state = FLOW_ENDED;
	flow->after_gap |= flow->info->snapshot;
}

void unskew_pt_flow_init(struct pt_flow *flow, struct graph *graph,
			 const struct trace_stream *stream, const struct capture_info *info,
			 u64 near, struct trace_counts *counts)
{
	*flow = (struct pt_flow){ .info = &info->trace,
				  .graph = graph,
				  .after_gap = info->trace.snapshot };
	flow->with_kernel = trace_has_kernel(&info->trace);
	unskew_query_init(&flow->query, stream, info, near, counts);
	seek(flow, false);
}

void unskew_pt_flow_forget_nodes(struct pt_flow *flow)
{
	flow->last = NULL;
	for (u32 i = 0; i < PT_RETURN_STACK; i++)
		flow->returns[i].call = NULL;
}

/* Gives up the current span, moves on to the next one, and returns @why. */
static enum step_end lose(struct pt_flow *flow, enum step_end why)
{
	flow->after_gap = true;
	forget_returns(flow);
	seek(flow, is_kernel_address(flow->ip));
	return why;
}

void unskew_pt_flow_start(struct pt_flow *flow, bool follow)
{
	flow->state = FLOW_RUNNING;
	flow->after_gap = false;
	if (!follow)
		lose(flow, STEP_GAP);
}

/* @kernel_ip is 0 if the kernel is not traced. */
static enum step_end leave(struct pt_flow *flow, u64 kernel_ip)
{
	if (flow->with_kernel && kernel_ip) {
		wait_at(flow, kernel_ip, count_span(flow));
		flow->entered = true;
	} else {
		seek(flow, kernel_ip);
	}
	return STEP_LEAVE;
}

/* Sets the count of @step to the instructions before @ip. Returns whether one starts there. */
static bool count_up_to(struct pt_step *step, u64 ip)
{
	u64 at = step->ip;

	for (step->count = 0; at < ip; step->count++)
		at += step->block->lengths[step->count];
	return at == ip;
}

static inline bool take_bit(struct pt_flow *flow, bool *bit)
{
	if (flow->next.type || !query_taken(&flow->query, bit))
		return false;
	flow->steps_without_packet = 0;
	set_time(flow, flow->query.tsc);
	return true;
}

static bool take_any_target(struct pt_flow *flow, u64 *target)
{
	if (flow->next.type || !unskew_query_target(&flow->query, target))
		return false;
	flow->steps_without_packet = 0;
	set_time(flow, flow->query.tsc);
	return true;
}

static bool take_target(struct pt_flow *flow, u64 *target)
{
	return take_any_target(flow, target) && *target &&
	       is_kernel_address(*target) == is_kernel_address(flow->ip);
}

static bool take_return(struct pt_flow *flow, u64 *target)
{
	bool predicted = flow->nr_returns, taken;

	if (predicted) {
		flow->nr_returns--;
		*target = flow->returns[--flow->return_top % PT_RETURN_STACK].ip;
		flow->last = flow->returns[flow->return_top % PT_RETURN_STACK].call;
	}
	if (!(flow->info->config & CONFIG_NO_RETURN_COMPRESSION) && take_bit(flow, &taken))
		return taken && predicted;
	return take_target(flow, target);
}

static void note_call(struct pt_flow *flow, u64 next)
{
	flow->returns[flow->return_top++ % PT_RETURN_STACK] =
		(struct pt_return){ next, flow->last };
	flow->nr_returns = MIN(flow->nr_returns + 1, PT_RETURN_STACK);
}

/* Sets where the step's branch has led. Returns false if the trace has no answer that fits it. */
static inline bool take_branch(struct pt_flow *flow, struct pt_step *step)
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

/* Ends a step within its block. */
static enum step_end break_in(struct pt_flow *flow, struct pt_step *step)
{
	struct token token = take(flow);

	step->to = token.ip;
	step->time = flow->time;
	if (!count_up_to(step, token.ip))
		return lose(flow, STEP_GAP);
	if (token.type == TOKEN_INTERRUPT && (!token.to || is_kernel_address(token.to)))
		return leave(flow, token.to);
	if (token.type == TOKEN_INTERRUPT || !token.to || !is_user_address(token.to))
		return lose(flow, STEP_GAP);
	flow->ip = step->to = token.to;
	/* Whether the CPU's return stack is undone too is not documented. */
	forget_returns(flow);
	return STEP_ABORT;
}

/* Takes the TIP.PGD, or the TIP into a kernel that is traced. */
static enum step_end call_kernel(struct pt_flow *flow, struct pt_step *step)
{
	bool traced = flow->next.type != TOKEN_LEAVE;
	u64 target = 0;

	if (!traced)
		take(flow);
	else if (!take_any_target(flow, &target) || !is_kernel_address(target))
		return lose(flow, STEP_GAP);
	step->to = step->ip + step->block->size;
	step->time = flow->time;
	return leave(flow, target);
}

/*
 * Finds the step's block, by @node unless that is NULL, and takes the events in it up to one that
 * keeps it from running whole.
 */
static inline enum step_end begin_step(struct pt_flow *flow, const struct space *space,
				       struct node *node, struct pt_step *step)
{
	step->ip = flow->ip;
	step->block = node ? node_block(node, space) : NULL;
	step->site = step->block ? step->block->first : space_site(space, flow->ip, false);
	if (!step->block && step->site)
		step->block = site_block(step->site);
	step->is_ordinary = node && node->is_ordinary;
	step->count = 0;
	step->time = flow->time;
	step->begins_transaction = false;
	if (!step->block)
		return lose(flow, STEP_NO_CODE);
	for (const struct token *next; (next = peek(flow))->type;) {
		/* Nothing shows how far the code ran before the loss. */
		if (next->type == TOKEN_LOSS || next->type == TOKEN_END)
			return lose(flow, STEP_GAP);
		if (next->type == TOKEN_ENTER || next->type == TOKEN_LEAVE ||
		    next->ip - step->ip >= step->block->size)
			break;
		if (next->type == TOKEN_INTERRUPT || next->type == TOKEN_ABORT)
			return STEP_INTERRUPT;
		if (next->type == TOKEN_SYNC && flow->with_kernel)
			flow->place = (struct trace_place){ next->tsc, next->span_id, 0 };
		step->begins_transaction |= take(flow).type == TOKEN_TRANSACTION;
	}
	return STEP_BRANCH;
}

static inline enum step_end finish_step(struct pt_flow *flow, struct pt_step *step)
{
	if (!take_branch(flow, step) || ++flow->steps_without_packet > MAX_STEPS_WITHOUT_PACKET) {
		bool after_gap = step->block->kind == INSN_RETURN && flow->missed_calls;

		step->count = 0;
		/* An error of libipt's is counted when its loss is taken. */
		flow->query.counts->bad += flow->query.status >= 0 && !after_gap;
		return lose(flow, STEP_GAP);
	}
	flow->place.branch += step->block->kind != INSN_PLAIN;
	flow->ip = step->to;
	return STEP_BRANCH;
}

enum step_end unskew_pt_flow_step(struct pt_flow *flow, const struct space *space,
				  struct pt_step *step)
{
	enum step_end end;

	flow->last = graph_follow(flow->graph, flow->last, space, flow->ip);
	end = begin_step(flow, space, flow->last, step);
	if (end != STEP_BRANCH)
		return end == STEP_INTERRUPT ? break_in(flow, step) : end;
	step->count = step->block->count;
	return step->block->kind == INSN_SYSCALL ? call_kernel(flow, step) :
						   finish_step(flow, step);
}

u64 unskew_pt_flow_skim(struct pt_flow *flow, const struct space *space, u64 budget, u64 limit,
			bool past_jumps)
{
	struct node *node = graph_follow(flow->graph, flow->last, space, flow->ip), *last = NULL;
	u64 left = budget;
	bool taken;

	while (node && node->is_ordinary && node->count <= left && !flow->next.type &&
	       !flow->query.status && flow->time <= limit) {
		prefetch(node->next[0]);
		prefetch(node->next[1]);
		if (node->kind == INSN_BRANCH) {
			if (!take_bit(flow, &taken))
				break;
		} else if (node->kind == INSN_JUMP && past_jumps &&
			   flow->steps_without_packet < MAX_STEPS_WITHOUT_PACKET) {
			taken = true;
		} else {
			break;
		}
		flow->steps_without_packet++;
		flow->place.branch++;
		left -= node->count;
		last = node;
		node = last->next[taken];
		if (G_UNLIKELY(!node)) {
			flow->ip = last->ip + (taken ? last->target : last->size);
			node = graph_follow(flow->graph, last, space, flow->ip);
		}
	}
	flow->last = last ?: flow->last;
	flow->ip = node ? node->ip : flow->ip;
	return budget - left;
}

static enum step_end break_into_kernel(struct pt_flow *flow, struct pt_step *step)
{
	struct token token = take(flow);

	step->to = token.ip;
	if (!count_up_to(step, token.ip) || is_user_address(token.to))
		return lose(flow, STEP_GAP);
	if (!token.to) {
		seek(flow, true);
		return STEP_STOP;
	}
	flow->ip = token.to;
	if (token.type == TOKEN_ABORT) {
		forget_returns(flow);
		return STEP_ABORT;
	}
	flow->place = (struct trace_place){ flow->tsc, count_span(flow), 0 };
	return STEP_INTERRUPT;
}

/* IRET, SYSRET and their like. */
static enum step_end return_far(struct pt_flow *flow, struct pt_step *step)
{
	if (!take_any_target(flow, &step->to) || !step->to) {
		step->count = 0;
		flow->query.counts->bad += flow->query.status >= 0;
		return lose(flow, STEP_GAP);
	}
	if (is_kernel_address(step->to)) {
		flow->place.branch++;
		flow->ip = step->to;
		return STEP_BRANCH;
	}
	wait_at(flow, step->to, count_span(flow));
	flow->entered = false;
	return flow->query.compat ? lose(flow, STEP_GAP) : STEP_LEAVE;
}

enum step_end unskew_pt_flow_step_in_kernel(struct pt_flow *flow, const struct space *space,
					    struct pt_step *step)
{
	enum step_end end = begin_step(flow, space, NULL, step);

	if (end != STEP_BRANCH)
		return end == STEP_INTERRUPT ? break_into_kernel(flow, step) : end;
	step->count = step->block->count;
	if (step->block->kind == INSN_FAR)
		return return_far(flow, step);
	flow->place.branch += step->block->switches_task;
	return finish_step(flow, step);
}
