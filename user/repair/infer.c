// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds a lost return address: perf does not copy the one that a return has just popped, and a
 * window may overwrite one. Each call that can reach the function is tried against the rest of
 * the stack.
 */
#include "repair/candidates.h"
#include "repair/guess.h"

#define WEIGHED_FRAMES 6
/* Links are sought in so many words of the stack. Few frames are larger. */
#define SEARCHED_WORDS 256
/* If the copy has fewer words than this, most frames reach past its end. */
#define FEW_WORDS 16

enum support {
	CONTRADICTED,
	UNTESTED, /* its frame reaches past the end of the copy */
	SUPPORTED,
};

struct choice {
	const struct guesser *guesser;
	enum support support;
	struct ballot ballot;
	double untried;
};

bool unskew_infer_fits(struct space *space, struct site *caller, struct function *callee)
{
	enum fit fit = unskew_flow_fit(space, caller, callee);
	const struct callers *callers;

	if (fit != FIT_INDIRECT || !callee || !callee->binary->elf)
		return fit;
	callers = unskew_ways_into(space, callee);
	return callers->through_pointer || (callers->through_dlsym && callee->binary->is_library);
}

/* Walks on, into @stack, as if @caller were the lost return address, and says how that went. */
static enum support try_caller(const struct walk *walk, const struct caller *caller,
			       struct stack *stack)
{
	const struct stack_copy *copy = walk->at.copy;
	struct evidence quiet = *walk->evidence;
	struct walk trial = unskew_walk_new(&quiet, WALK_STALE, &walk->at.regs, stack);

	quiet.notes = NULL;
	trial.past_signal = walk->past_signal;
	stack_reset(stack);
	stack_push(stack, caller->address, caller->site, SOURCE_CODE);
	regs_set(&trial.at.regs, REG_IP, caller->address);
	unskew_walk_on(&trial);
	if (stack->end == END_BAD_FRAME)
		return CONTRADICTED;
	if (stack->nr == 1)
		/* perf's copy ends early only at the top of the stack, where no frame can be. */
		return stack->end == END_ROOT || stack->frames[0].cfa > copy->base ? UNTESTED :
										     CONTRADICTED;
	if (!stack->frames[1].site->binary->native)
		return UNTESTED;
	return unskew_infer_fits(quiet.space, stack->frames[1].site, caller->site->function) ?
		       SUPPORTED :
		       CONTRADICTED;
}

/*
 * Reads the stack's word at @address as a return address. *@link is NULL unless that is a place in
 * user code. Returns false past the end of the copy.
 */
static bool link_at(const struct walk *walk, u64 address, struct site **link)
{
	const struct space *space = walk->evidence->space;
	u64 word;

	if (stack_copy_read(&walk->evidence->sample->user_stack, address, &word))
		return false;
	*link = is_user_address(word) ? space_site(space, word, true) : NULL;
	return true;
}

/*
 * Most calls fail at once, because no return address that leads to their function lies where their
 * frame would end. The table is enough to tell, which spares following that function's code.
 */
static bool passes_screen(const struct walk *walk, struct site *site)
{
	const struct rule *rule = unskew_site_table_rule(site);
	struct site *link;

	if (!rule || !rule_is_ordinary(rule) || !regs_has(&walk->at.regs, rule->cfa.base))
		return true;
	return !link_at(walk, walk->at.regs.value[rule->cfa.base] + rule->cfa.offset - 8, &link) ||
	       unskew_edge_fit(walk->evidence->space, link, site->function);
}

static double weigh(const struct guesser *guesser, struct space *space, struct function *callee)
{
	const struct stack *stack = guesser->trial;
	double weight = 1;

	for (u32 i = 0; i < MIN(stack->nr, WEIGHED_FRAMES); i++) {
		weight *= unskew_odds_of_edge(guesser->odds, space, stack->frames[i].site, callee);
		callee = frame_function(&stack->frames[i]);
	}
	return weight;
}

/* Returns false if the copy has hardly any words to find links in. */
static bool add_links(const struct walk *walk, struct candidates *candidates)
{
	const struct regs *regs = &walk->at.regs;
	struct site *link;
	s32 words = 0;

	while (words < SEARCHED_WORDS && link_at(walk, regs->value[REG_SP] + 8 * (u64)words, &link))
		unskew_candidates_add_below(candidates, link, 8 * ++words);
	if (regs_has(regs, REG_BP) && link_at(walk, regs->value[REG_BP] + 8, &link))
		unskew_candidates_add_below(candidates, link, CFA_NOT_BY_SP);
	return words >= FEW_WORDS || walk->evidence->sample->user_stack.reaches_top;
}

static void consider(const struct walk *walk, enum fit fit, struct choice *choice)
{
	struct function *callee = frame_function(stack_last(walk->stack));
	struct space *space = walk->evidence->space;
	g_auto(candidates_t) candidates = { 0 };
	const GArray *calls;

	if (unskew_candidates_start(&candidates, choice->guesser->odds, space, callee, fit) &&
	    !add_links(walk, &candidates))
		choice->untried += unskew_candidates_untried(&candidates);
	calls = unskew_candidates_list(&candidates);
	for (guint i = 0; i < calls->len; i++) {
		const struct caller *caller = &g_array_index(calls, struct caller, i);
		enum support support = CONTRADICTED;

		if (passes_screen(walk, caller->site))
			support = try_caller(walk, caller, choice->guesser->trial);
		if (support > choice->support) {
			choice->support = support;
			choice->ballot = (struct ballot){ 0 };
		}
		if (support && support == choice->support)
			unskew_ballot_add(&choice->ballot, caller,
					  weigh(choice->guesser, space, callee));
	}
}

enum stack_end unskew_infer_caller(struct walk *walk, const struct guesser *guesser)
{
	struct function *callee = frame_function(stack_last(walk->stack));
	const struct evidence *evidence = walk->evidence;
	struct choice choice = { .guesser = guesser };
	const struct callers *callers;
	const struct caller *winner;

	if (callee) {
		callers = unskew_ways_into(evidence->space, callee);
		consider(walk, FIT_DIRECT, &choice);
		if (callers->through_pointer ||
		    (callers->through_dlsym && choice.support != SUPPORTED))
			consider(walk, FIT_INDIRECT, &choice);
	}
	if (choice.support != SUPPORTED)
		choice.ballot.total += choice.untried;
	winner = unskew_ballot_winner(&choice.ballot);
	evidence_note(evidence,
		      "the return address of frame %u is lost; %u calls fit the stack, and %s",
		      walk->stack->nr - 1, choice.ballot.nr_calls,
		      winner ? "one function is the caller" : "the caller is unknown");
	if (!winner)
		return END_UNKNOWN_CALLER;
	unskew_push_inferred(walk, winner, choice.ballot.nr_calls > 1);
	return END_NOT_YET;
}

enum stack_end unskew_infer_only_caller(struct walk *walk)
{
	const struct stack *stack = walk->stack;
	struct function *callee = frame_function(stack_last(stack));
	const struct callers *callers = callee ? unskew_callers_of(walk->evidence->space, callee) :
						 NULL;
	const struct caller *caller;

	if (!callers || callers->through_pointer || callers->calls->len != 1)
		return END_UNKNOWN_CALLER;
	caller = &g_array_index(callers->calls, struct caller, 0);
	/* Nothing looks up the function that a program is started with. */
	if (callers->through_dlsym && !site_is_root(caller->site))
		return END_UNKNOWN_CALLER;
	/* Functions that only call each other would be inferred for ever. */
	for (u32 i = stack->nr; i-- && stack->frames[i].source == SOURCE_CODE;)
		if (stack->frames[i].ip == caller->address)
			return END_UNKNOWN_CALLER;
	unskew_push_inferred(walk, caller, false);
	return END_NOT_YET;
}
