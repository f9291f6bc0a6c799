// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/unwind_table.h"
#include "repair/odds.h"

#define LEARNED_FRAMES 8
/* Of the calls through pointers that reach a function, the share that come from other binaries. */
#define FOREIGN_SHARE 0.1
#define KERNEL_POINTER_ODDS 0.01
#define WINNING_SHARE 0.97

/*
 * How often a call has been seen. With a NULL @caller, it is the sum over all calls of @callee.
 * With a NULL @callee, it lists what @caller has called.
 */
struct edge {
	const struct site *caller;
	const struct function *callee;
	u64 count;
	GPtrArray *others; /* in a sum: what is at the other end of each of those edges */
};

static void free_edge(void *data)
{
	struct edge *edge = data;

	g_clear_pointer(&edge->others, g_ptr_array_unref);
	g_free(edge);
}

static guint hash_edge(const void *key)
{
	const struct edge *edge = key;

	return ((uintptr_t)edge->caller * 31 + (uintptr_t)edge->callee) >> 3;
}

static gboolean same_edge(const void *a, const void *b)
{
	return !memcmp(a, b, offsetof(struct edge, count));
}

static struct edge *count_edge(GHashTable *edges, const struct site *caller,
			       const struct function *callee)
{
	struct edge key = { .caller = caller, .callee = callee };
	struct edge *edge = g_hash_table_lookup(edges, &key);

	if (!edge) {
		edge = g_memdup2(&key, sizeof(key));
		g_hash_table_add(edges, edge);
	}
	edge->count++;
	return edge;
}

static void add_other(struct edge *sum, void *other)
{
	sum->others = sum->others ?: g_ptr_array_new();
	g_ptr_array_add(sum->others, other);
}

void unskew_odds_learn(struct odds *odds, const struct stack *stack)
{
	if (!odds->edges)
		odds->edges = g_hash_table_new_full(hash_edge, same_edge, free_edge, NULL);
	odds->stacks_learned++;
	for (u32 i = 1; i < MIN(stack->nr, LEARNED_FRAMES); i++) {
		struct function *callee = frame_function(&stack->frames[i - 1]);
		const struct frame *frame = &stack->frames[i];
		struct edge *sum;

		if (!callee || !frame->site || frame->source == SOURCE_CODE ||
		    stack->frames[i - 1].ambiguous)
			continue;
		sum = count_edge(odds->edges, NULL, callee);
		if (count_edge(odds->edges, frame->site, callee)->count > 1)
			continue;
		add_other(sum, frame->site);
		add_other(count_edge(odds->edges, frame->site, NULL), callee);
	}
}

void unskew_odds_clear(struct odds *odds)
{
	g_clear_pointer(&odds->edges, g_hash_table_unref);
	g_clear_pointer(&odds->hidden_callers, g_hash_table_unref);
}

static struct edge seen(const struct odds *odds, const struct site *caller,
			const struct function *callee)
{
	struct edge key = { .caller = caller, .callee = callee };
	const struct edge *edge = odds->edges ? g_hash_table_lookup(odds->edges, &key) : NULL;

	return edge ? *edge : key;
}

/*
 * The odds of a call before any sample: the direct calls share one half, and those through pointers
 * the other.
 */
static double prior(struct space *space, struct site *caller, struct function *callee)
{
	const struct callers *direct = unskew_ways_into(space, callee);
	double share = direct->through_pointer && direct->nr_calls ? 0.5 : 1;

	if (unskew_flow_fit(space, caller, callee) == FIT_DIRECT)
		return share / MAX(direct->nr_calls, 1);
	/* Code without CFI among code with it is the C runtime's, and as foreign as another binary. */
	if (caller->binary == callee->binary &&
	    (unskew_site_examine(caller)->cfi || !unskew_cfi_rule(callee->binary, callee->start)))
		return share / unskew_pointer_calls_in(callee->binary);
	return share * FOREIGN_SHARE / unskew_pointer_calls_around(space);
}

const GPtrArray *unskew_odds_callers_seen(const struct odds *odds, const struct function *callee)
{
	return seen(odds, NULL, callee).others;
}

const GPtrArray *unskew_odds_callees_seen(const struct odds *odds, const struct site *caller)
{
	return seen(odds, caller, NULL).others;
}

/* Witten and Bell's estimate: the more callers have turned up, the likelier is yet another. */
double unskew_odds_of_new_caller(const struct odds *odds, const struct function *callee)
{
	struct edge all = seen(odds, NULL, callee);
	double kinds = (all.others ? all.others->len : 0) + 1;

	return kinds * kinds / ((double)all.count + kinds);
}

double unskew_odds_of_edge(const struct odds *odds, struct space *space, struct site *caller,
			   struct function *callee)
{
	if (!callee || caller->is_trampoline || !caller->is_return ||
	    seen(odds, caller, callee).count)
		return 1;
	/* The kernel's calls cannot be counted, as a capture has only pieces of its code. */
	if (callee->binary->kind == BINARY_KERNEL)
		return unskew_flow_fit(space, caller, callee) == FIT_DIRECT ? 1 :
									      KERNEL_POINTER_ODDS;
	return callee->binary->elf ? MIN(1, unskew_odds_of_new_caller(odds, callee) *
						    prior(space, caller, callee)) :
				     1;
}

void unskew_ballot_add(struct ballot *ballot, const struct caller *caller, double weight)
{
	struct vote *vote = ballot->votes, *end = vote + ballot->nr_functions, *weakest = vote;

	for (; vote < end && vote->caller.site->function != caller->site->function; vote++)
		if (vote->function_weight < weakest->function_weight)
			weakest = vote;
	if (vote < end && vote->caller.address == caller->address)
		return;
	ballot->total += weight;
	ballot->nr_calls++;
	if (vote == end) {
		if (ballot->nr_functions < MAX_BALLOT_FUNCTIONS)
			ballot->nr_functions++;
		else if (weakest->function_weight < weight)
			vote = weakest;
		else
			return;
		*vote = (struct vote){ .caller = *caller };
	}
	vote->function_weight += weight;
	if (weight > vote->weight) {
		vote->caller = *caller;
		vote->weight = weight;
	}
}

const struct caller *unskew_ballot_winner(const struct ballot *ballot)
{
	for (u32 i = 0; i < ballot->nr_functions; i++)
		if (ballot->votes[i].function_weight >= ballot->total * WINNING_SHARE)
			return &ballot->votes[i].caller;
	return NULL;
}
