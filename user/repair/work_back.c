// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Between the event and the PMI, some functions have returned and then some have been called. One
 * frame, the anchor, has lived through it all, and is still on the PMI's stack. Each story of that
 * kind is weighed by how few instructions it needs, and by whether the return addresses that it
 * pops are still in memory.
 */
#include <math.h>

#include "base/sorted.h"
#include "repair/guess.h"
#include "repair/ways.h"
#include "repair/work_back.h"
#include "unwind/memory.h"

#define MAX_RETURNS 4
#define MAX_NODES 48
#define MAX_LEFT_WORDS 160
#define MAX_OUTCOMES 32
#define FEW_CALLERS 8
#define NEAR_CALLS 8U
#define MAX_LEAF_WORDS 1024

/* A story's weight halves with so many instructions. */
#define HALF_LENGTH 24.0
#define MAX_LENGTH 192
#define UNKNOWN_LENGTH 12
/* What a return address that is not in its slot does to the weight. */
#define SURELY_OVERWRITTEN 0.5
#define MAYBE_OVERWRITTEN 0.1
#define NOT_OVERWRITTEN 0.01
/* The weight of all the stories that were not thought of. */
#define UNTOLD 0.002
#define NEGLIGIBLE (UNTOLD / 8)
#define WINNING_SHARE 0.6

/* A frame that the event may have had. All but the leaf's are return addresses. */
struct node {
	struct frame frame;
	const struct node *callee;
	u32 depth;
	struct way way; /* from the event to the return to this frame */
	double odds; /* of this call, among those of its callee */
	bool direct;
	double ceiling; /* no story with this frame weighs more */
};

/* The stories that give the same functions, and the likeliest of them. */
struct outcome {
	u64 functions;
	double weight;
	double best_weight;
	const struct node *outermost;
	u32 anchor;
	u32 found; /* a bit for each depth whose return address is in memory */
};

struct work {
	const struct evidence *evidence;
	const struct odds *odds;
	const struct stack *pmi;
	const struct stack_copy *copy;
	u32 nr_anchors;
	struct way down[MAX_WAY_ENDS]; /* from each anchor's place to the PMI */
	struct caller left[MAX_LEFT_WORDS]; /* the return addresses around the PMI's SP */
	u32 nr_left;
	struct node nodes[MAX_NODES];
	u32 nr_nodes;
	struct outcome outcomes[MAX_OUTCOMES];
	u32 nr_outcomes;
};

static struct way joined(struct way first, struct way second)
{
	return (struct way){ true, first.calls || second.calls, first.length + second.length };
}

static double weigh_length(u32 length)
{
	return exp2(length / -HALF_LENGTH);
}

static struct site *return_site(const struct evidence *evidence, const struct stack_copy *copy,
				u64 slot, u64 *word)
{
	struct site *site;

	if (stack_copy_read(copy, slot, word))
		return NULL;
	site = space_site(evidence->space, *word, true);
	return site && insn_is_call(&site->insn) ? site : NULL;
}

/* Only a chain of calls can have been made in the window: no interrupt, and no signal. */
static void find_anchors(struct work *work)
{
	const struct stack *pmi = work->pmi;

	for (work->nr_anchors = 1; work->nr_anchors < MIN(pmi->nr, MAX_WAY_ENDS) &&
				   work->down[work->nr_anchors - 1].length < MAX_LENGTH;
	     work->nr_anchors++) {
		const struct frame *callee = &pmi->frames[work->nr_anchors - 1];
		const struct function *function = frame_function(callee);
		struct ways ways = { 0 };

		if (function)
			unskew_find_ways(work->evidence->space,
					 callee->ip - (callee->site->vaddr - function->start),
					 false, MAX_LENGTH, callee, 1, &ways);
		if (!ways.to_end[0].exists)
			ways.to_end[0].length = UNKNOWN_LENGTH * (function ? 4 : 1);
		work->down[work->nr_anchors] =
			joined(work->down[work->nr_anchors - 1], ways.to_end[0]);
	}
}

static void find_left_words(struct work *work)
{
	u64 end = work->pmi->frames[work->nr_anchors - 1].cfa ?: UINT64_MAX;

	for (u64 slot = work->copy->base & ~7ULL; slot < end && work->nr_left < MAX_LEFT_WORDS &&
						  slot < work->copy->base + work->copy->size;
	     slot += sizeof(u64)) {
		struct caller *caller = &work->left[work->nr_left];

		caller->site = return_site(work->evidence, work->copy, slot, &caller->address);
		work->nr_left += !!caller->site;
	}
}

static bool is_left(const struct work *work, u64 address)
{
	for (u32 i = 0; i < work->nr_left; i++)
		if (work->left[i].address == address)
			return true;
	return false;
}

/* The CFA of the function that is called at @site; 0 if that is unknown. */
static u64 callee_cfa(struct site *site, u64 cfa)
{
	const struct rule *rules[] = { site_rule(site), site->code };

	for (size_t i = 0; cfa && i < ARRAY_SIZE(rules); i++)
		if (rules[i] && rule_is_ordinary(rules[i]) && rules[i]->cfa.base == REG_SP)
			return cfa - rules[i]->cfa.offset;
	return 0;
}

static double weigh_returns(const struct work *work, struct outcome *story, bool calls)
{
	u64 cfa = work->pmi->frames[story->anchor].cfa, word;
	double weight = 1;

	for (const struct node *node = story->outermost; node->callee; node = node->callee) {
		/* A call in the window has put its own return address in this slot. */
		bool reused = story->anchor && node == story->outermost, seen, found;

		cfa = callee_cfa(node->frame.site, cfa);
		seen = cfa && !stack_copy_read(work->copy, cfa - sizeof(u64), &word);
		found = !reused && (seen ? word == node->frame.ip : is_left(work, node->frame.ip));
		if (!found || !node->direct)
			weight *= node->odds;
		if (found)
			story->found |= BIT(node->depth);
		else if (!seen || reused)
			weight *= SURELY_OVERWRITTEN;
		else
			weight *= calls || story->anchor ? MAYBE_OVERWRITTEN : NOT_OVERWRITTEN;
	}
	return weight;
}

static u64 digest_functions(const struct work *work, const struct outcome *story)
{
	const u64 factor = GOLDEN_RATIO;
	u64 digest = 0;

	for (u32 i = work->nr_anchors; --i > story->anchor;)
		digest = (digest + (uintptr_t)frame_function(&work->pmi->frames[i])) * factor;
	for (const struct node *node = story->outermost; node; node = node->callee)
		digest = (digest + (uintptr_t)frame_function(&node->frame)) * factor;
	return digest;
}

/* A tail call may have put another function in the anchor's place, so its caller has to fit. */
static double weigh_caller(const struct work *work, const struct node *node, u32 anchor)
{
	struct function *function = frame_function(&node->frame);
	const struct frame *frame = &work->pmi->frames[anchor];
	struct space *space = work->evidence->space;

	if (function && function == frame_function(frame))
		return 1;
	if (anchor + 1 == work->pmi->nr || !frame[1].site ||
	    !unskew_infer_fits(space, frame[1].site, function))
		return 0;
	return unskew_flow_fit(space, frame[1].site, function) == FIT_DIRECT ?
		       1 :
		       MAYBE_OVERWRITTEN *
			       unskew_odds_of_edge(work->odds, space, frame[1].site, function);
}

/*
 * Weighs the story in which the code returns up to @node, and goes from there by @way to the place
 * of frame @anchor. It adds to the outcome that has the same functions.
 */
static void tell(struct work *work, const struct node *node, u32 anchor, struct way way)
{
	struct outcome story = { .outermost = node, .anchor = anchor }, *outcome = work->outcomes;
	double weight = weigh_caller(work, node, anchor);

	if (!weight)
		return;
	way = joined(joined(node->way, way), work->down[anchor]);
	weight *= weigh_length(way.length) * weigh_returns(work, &story, way.calls);
	story.functions = digest_functions(work, &story);
	while (outcome < work->outcomes + work->nr_outcomes &&
	       outcome->functions != story.functions)
		outcome++;
	if (outcome == work->outcomes + MAX_OUTCOMES)
		return;
	if (outcome == work->outcomes + work->nr_outcomes)
		work->outcomes[work->nr_outcomes++] = story;
	story.weight = outcome->weight + weight;
	story.best_weight = weight;
	if (weight > outcome->best_weight)
		*outcome = story;
	outcome->weight = story.weight;
}

static void add_caller(struct work *work, const struct node *callee, const struct caller *caller,
		       struct way way)
{
	struct function *function = frame_function(&callee->frame);
	struct space *space = work->evidence->space;
	struct node node = {
		.frame = { .ip = caller->address, .site = caller->site },
		.callee = callee,
		.depth = callee->depth + 1,
		.way = way,
		.ceiling = callee->ceiling * weigh_length(way.length - callee->way.length),
	};

	for (u32 i = 0; i < work->nr_nodes; i++)
		if (work->nodes[i].callee == callee && work->nodes[i].frame.ip == caller->address)
			return;
	node.odds = unskew_odds_of_edge(work->odds, space, caller->site, function);
	node.direct = unskew_flow_fit(space, caller->site, function) == FIT_DIRECT;
	if (!is_left(work, caller->address))
		node.ceiling *= node.odds * SURELY_OVERWRITTEN;
	else if (!node.direct)
		node.ceiling *= node.odds;
	if (work->nr_nodes < MAX_NODES && node.ceiling > NEGLIGIBLE)
		work->nodes[work->nr_nodes++] = node;
}

/* Tries a call in an anchor's function. Returns false unless it reaches the callee in this way. */
static bool add_own_call(struct work *work, const struct node *callee, const struct frame *anchor,
			 struct call_site *call, const struct callers *direct, struct way way)
{
	struct caller caller = { anchor->ip - anchor->site->vaddr + call->vaddr, NULL };
	struct binary *binary = anchor->site->binary;

	if (!direct && !unskew_call_leads_anywhere(binary, call))
		return false;
	if (direct && !direct->too_many &&
	    !g_array_binary_search(direct->calls, &caller.address, sorted_compare_u64, NULL))
		return false;
	caller.site = unskew_site_get(binary, call->vaddr, true);
	if (direct && unskew_flow_fit(work->evidence->space, caller.site,
				      frame_function(&callee->frame)) != FIT_DIRECT)
		return false;
	add_caller(work, callee, &caller, way);
	return true;
}

/*
 * Of many calls, only those in the anchors are tried: the nearest on each side of its place. They
 * are among the @direct ones, or if that is NULL, go through a pointer.
 */
static void add_nearest(struct work *work, const struct node *callee, const struct callers *direct,
			struct way way)
{
	for (u32 k = 0; k < work->nr_anchors; k++) {
		const struct frame *anchor = &work->pmi->frames[k];
		struct function *function = frame_function(anchor);
		const GArray *list = function && function->binary->elf ? unskew_calls_in(function) :
									 NULL;
		struct call_site *calls = list ? (struct call_site *)list->data : NULL;
		size_t after;

		if (!calls)
			continue;
		after = sorted_count_up_to(calls, list->len, sizeof(*calls), load_u64,
					   anchor->site->vaddr);
		for (size_t i = after; i-- > after - MIN(after, NEAR_CALLS);)
			if (add_own_call(work, callee, anchor, &calls[i], direct, way))
				break;
		for (size_t i = after; i < MIN(after + NEAR_CALLS, list->len); i++)
			if (add_own_call(work, callee, anchor, &calls[i], direct, way))
				break;
	}
}

/* Adds a node for each call that the function of @node may have returned to. */
static void return_from(struct work *work, const struct node *node, struct way way)
{
	struct function *function = frame_function(&node->frame);
	struct space *space = work->evidence->space;
	const struct callers *callers;

	for (u32 i = 0; i < work->nr_left; i++)
		if (unskew_infer_fits(space, work->left[i].site, function))
			add_caller(work, node, &work->left[i], way);
	if (!function || !function->binary->elf)
		return;
	callers = unskew_ways_into(space, function);
	if (callers->too_many || callers->nr_calls > FEW_CALLERS)
		add_nearest(work, node, callers, way);
	else
		for (guint i = 0; i < unskew_callers_of(space, function)->calls->len; i++)
			add_caller(work, node, &g_array_index(callers->calls, struct caller, i),
				   way);
	if (callers->through_pointer)
		add_nearest(work, node, NULL, way);
}

static void go_on_from(struct work *work, const struct node *node)
{
	bool retired = !node->callee && (work->evidence->sample->flags & SAMPLE_EVENTING_IP);
	struct ways ways;

	unskew_find_ways(work->evidence->space, node->frame.ip, retired,
			 MAX_LENGTH - MIN(node->way.length, MAX_LENGTH), work->pmi->frames,
			 work->nr_anchors, &ways);
	if (!work->pmi->frames[0].ip)
		ways.to_end[0] = (struct way){ .exists = true, .length = UNKNOWN_LENGTH };
	for (u32 i = 0; i < work->nr_anchors; i++)
		if (ways.to_end[i].exists)
			tell(work, node, i, ways.to_end[i]);
	if (ways.to_return.exists && node->depth < MAX_RETURNS)
		return_from(work, node, joined(node->way, ways.to_return));
}

static const struct outcome *find_winner(const struct work *work)
{
	double total = UNTOLD;

	for (u32 i = 0; i < work->nr_outcomes; i++)
		total += work->outcomes[i].weight;
	for (u32 i = 0; i < work->nr_outcomes; i++)
		if (work->outcomes[i].weight >= total * WINNING_SHARE)
			return &work->outcomes[i];
	return NULL;
}

static void push_returns(const struct outcome *story, struct stack *stack)
{
	for (const struct node *node = story->outermost; node->callee; node = node->callee)
		unskew_stack_insert(stack, 1,
				    (struct frame){ .ip = node->frame.ip,
						    .site = node->frame.site,
						    .source = SOURCE_CODE,
						    .ambiguous = !(story->found & BIT(node->depth)),
						    .doubts = DOUBT_INFERRED_CALLER });
}

void unskew_work_back(const struct evidence *evidence, const struct odds *odds,
		      const struct stack *at_pmi, struct stack *stack)
{
	const struct sample *sample = evidence->sample;
	bool kernel = is_kernel_address(sample->ip);
	struct work work = {
		.evidence = evidence,
		.odds = odds,
		.pmi = at_pmi,
		.copy = kernel ? &sample->kernel_stack : &sample->user_stack,
		.nodes[0] = { .frame = { .ip = sample->ip, .site = sampled_site(evidence) },
			      .ceiling = 1 },
		.nr_nodes = 1,
	};
	const struct outcome *winner;

	find_anchors(&work);
	find_left_words(&work);
	for (u32 i = 0; i < work.nr_nodes; i++)
		go_on_from(&work, &work.nodes[i]);
	winner = find_winner(&work);
	evidence_note(evidence, "the code can lead to the PMI from %u stacks, and %s",
		      work.nr_outcomes, winner ? "one is the likeliest" : "none stands out");

	stack_reset(stack);
	stack_push(stack, sample->ip, sampled_site(evidence), SOURCE_SAMPLE);
	if (winner) {
		push_returns(winner, stack);
		unskew_stack_append(stack, at_pmi, winner->anchor + 1);
		stack->doubts |= work.nr_outcomes > 1 ? DOUBT_SEVERAL_PLACES : 0;
		return;
	}
	stack_push(stack, 0, NULL, SOURCE_SKEW);
	unskew_stack_append(stack, at_pmi, !at_pmi->frames[0].ip);
	stack->doubts |= DOUBT_SPLICED;
}

/*
 * Tries each return address in the leaf's frame as its own. Those that earlier calls have left
 * there hardly ever lead on to the root.
 */
void unskew_find_callers(const struct evidence *evidence, const struct regs *regs,
			 struct stack *stack)
{
	const struct stack_copy *copy = &evidence->sample->user_stack;
	struct evidence quiet = *evidence;

	quiet.notes = NULL;
	for (u64 i = 0, slot = regs->value[REG_SP]; i < MAX_LEAF_WORDS; i++, slot += sizeof(u64)) {
		struct walk walk = unskew_walk_new(&quiet, WALK_STALE, regs, stack);
		u64 *values = walk.at.regs.value;
		struct site *site = return_site(evidence, copy, slot, &values[REG_IP]);

		if (!site)
			continue;
		walk.at.regs.valid |= BIT(REG_IP);
		values[REG_SP] = slot + sizeof(u64);
		if (values[REG_BP] == slot - sizeof(u64))
			stack_copy_read(copy, values[REG_BP], &values[REG_BP]);
		stack_reset(stack);
		stack_push(stack, 0, NULL, SOURCE_SKEW);
		stack_last(stack)->cfa = values[REG_SP];
		stack_push(stack, values[REG_IP], site, SOURCE_CODE);
		stack_doubt_last(stack, DOUBT_INFERRED_CALLER);
		unskew_walk_on(&walk);
		if (stack->end == END_ROOT || (stack->nr > 2 && stack->end != END_BAD_FRAME))
			return;
	}
	stack_reset(stack);
	stack->end = END_UNKNOWN_CALLER;
}
