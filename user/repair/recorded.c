// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Mends the frame-pointer chains that perf records. A function without a frame pointer at that
 * moment (a leaf, a prologue, an epilogue) hides its caller, and the chain goes on with the next.
 */
#include "repair/odds.h"
#include "unwind/walk.h"

#define MAX_REMEMBERED 65536

struct question {
	u64 version;
	u64 knowledge; /* an answer is worked out again each time the samples seen have doubled */
	struct function *callee;
	struct site *link;
};

struct answer {
	struct question question;
	struct caller caller; /* without a site if it is unknown */
	bool ambiguous;
};

static bool is_framed(struct site *site)
{
	const struct rule *rule = site_rule(site);

	return rule && rule->framed;
}

static bool explains(struct space *space, struct site *caller, struct site *link)
{
	return link && is_framed(caller) && unskew_infer_fits(space, link, caller->function);
}

/* A caller that has no frame pointer either is hidden too, and may be the real one. */
static bool may_be_hidden(struct space *space, struct site *caller, struct site *link)
{
	const struct callers *callers;

	if (is_framed(caller) || !caller->function)
		return false;
	callers = unskew_callers_of(space, caller->function);
	for (guint i = 0; i < callers->calls->len; i++)
		if (explains(space, g_array_index(callers->calls, struct caller, i).site, link))
			return true;
	return false;
}

static void consider(const struct evidence *evidence, const struct callers *callers,
		     const struct question *question, bool direct, struct ballot *ballot)
{
	for (guint i = 0; i < callers->calls->len; i++) {
		const struct caller *caller = &g_array_index(callers->calls, struct caller, i);
		double weight = 1;

		if (explains(evidence->space, caller->site, question->link))
			weight = unskew_odds_of_edge(evidence, question->link,
						     caller->site->function);
		else if (!direct || !may_be_hidden(evidence->space, caller->site, question->link))
			continue;
		unskew_ballot_add(ballot, caller,
				  weight * unskew_odds_of_edge(evidence, caller->site,
							       question->callee));
	}
}

static void find_hidden_caller(const struct evidence *evidence, struct answer *answer)
{
	const struct callers *callers = unskew_callers_of(evidence->space, answer->question.callee);
	struct ballot ballot = { 0 };
	const struct caller *winner;

	consider(evidence, callers, &answer->question, true, &ballot);
	if (callers->through_pointer)
		consider(evidence, unskew_callers_of(evidence->space, NULL), &answer->question,
			 false, &ballot);
	winner = unskew_ballot_winner(&ballot);
	/* One that has no frame pointer either would need its own caller found, and that may loop. */
	if (winner && is_framed(winner->site)) {
		answer->caller = *winner;
		answer->ambiguous = ballot.nr_calls > 1;
	}
}

static guint hash_question(const void *key)
{
	const struct question *question = key;

	return g_direct_hash(question->callee) * 31 + g_direct_hash(question->link);
}

static gboolean same_question(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct question));
}

static const struct answer *hidden_caller(struct evidence *evidence, struct function *callee,
					  struct site *link)
{
	struct question question = { evidence->space->version,
				     g_bit_storage(evidence->stacks_learned), callee, link };
	struct answer *answer;

	if (!evidence->hidden_callers)
		evidence->hidden_callers =
			g_hash_table_new_full(hash_question, same_question, g_free, NULL);
	answer = g_hash_table_lookup(evidence->hidden_callers, &question);
	if (answer)
		return answer;
	if (g_hash_table_size(evidence->hidden_callers) == MAX_REMEMBERED)
		g_hash_table_remove_all(evidence->hidden_callers);
	answer = g_new0(struct answer, 1);
	answer->question = question;
	find_hidden_caller(evidence, answer);
	g_hash_table_add(evidence->hidden_callers, answer);
	return answer;
}

static enum stack_end step_over_hidden(struct walk *walk, struct function *callee,
				       const struct chain_link *link)
{
	struct site *site = link ? space_site(walk->evidence->space, link->ip, true) : NULL;
	const struct answer *answer = callee ? hidden_caller(walk->evidence, callee, site) : NULL;
	struct stack *stack = walk->stack;

	if (answer && answer->caller.site) {
		unskew_push_inferred(walk, &answer->caller, answer->ambiguous);
		return END_NOT_YET;
	}
	if (!unskew_infer_only_caller(walk))
		return END_NOT_YET;
	if (!site || unskew_walk_accept(walk, link->ip, true, false, SOURCE_FP))
		return END_UNKNOWN_CALLER;
	evidence_note(walk->evidence, "frame %u has no frame pointer, and its caller is unknown",
		      stack->nr - 2);
	unskew_stack_insert(stack, stack->nr - 1, (struct frame){ .source = SOURCE_SKEW });
	stack_lower_verdict(stack, VERDICT_SPLICED);
	walk->next_link++;
	return END_NOT_YET;
}

enum stack_end unskew_recorded_step(struct walk *walk)
{
	const struct chain *chain = &walk->evidence->sample->chains[CHAIN_USER_FP];
	const struct chain_link *link = NULL;
	struct site *site = stack_last(walk->stack)->site;
	const struct rule *rule = site_rule(site);

	if (walk->next_link < chain->nr)
		link = &chain->links[walk->next_link];
	if (rule && rule->root)
		return END_ROOT;
	if (walk->nr_guide) {
		walk->nr_guide = 0;
		if (!unskew_walk_accept(walk, walk->guide->ip, true, true, SOURCE_CODE))
			return END_NOT_YET;
	}
	if (rule && !rule->framed)
		return step_over_hidden(walk, site->function, link);
	if (!link && !rule && site && !site->binary->elf && site->binary->kind == BINARY_FILE)
		return END_NO_BINARY;
	if (!link)
		return unskew_chain_end(chain);
	walk->next_link++;
	if (rule)
		return unskew_walk_accept(walk, link->ip, true, true, SOURCE_FP);
	/* Without the code, the chain is passed on as it was recorded. */
	stack_lower_verdict(walk->stack, VERDICT_SPLICED);
	if (site && site->binary->native)
		return unskew_walk_accept(walk, link->ip, true, true, SOURCE_FP);
	stack_push(walk->stack, link->ip, space_site(walk->evidence->space, link->ip, true),
		   SOURCE_FP);
	return END_NOT_YET;
}
