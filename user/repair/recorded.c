// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Mends the frame-pointer chains that perf records. A function without a frame pointer at that
 * moment (a leaf, a prologue, an epilogue) hides its caller, and the chain goes on with the next.
 */
#include "repair/candidates.h"
#include "repair/guess.h"

#define MAX_REMEMBERED 65536

/* Who has called @callee, if the chain goes on with @link? The answers are remembered. */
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

/* Whether the function of @caller has a frame pointer, and can have been called from @link. */
static bool explains(struct space *space, struct site *caller, struct site *link)
{
	return link && site_is_framed(caller) && unskew_infer_fits(space, link, caller->function);
}

/* Returns the weight of the calls that are not among the @candidates. */
static double find_candidates(struct candidates *candidates, const struct odds *odds,
			      struct space *space, struct function *callee, struct site *link,
			      enum fit fit)
{
	if (!unskew_candidates_start(candidates, odds, space, callee, fit))
		return 0;
	unskew_candidates_add_below(candidates, link, CFA_ANY);
	return link ? 0 : unskew_candidates_untried(candidates);
}

/* A caller that has no frame pointer either is hidden too, and may be the real one. */
static bool may_be_hidden(const struct odds *odds, struct space *space, struct site *caller,
			  struct site *link)
{
	g_auto(candidates_t) candidates = { 0 };
	const GArray *calls;

	if (site_is_framed(caller) || !caller->function)
		return false;
	find_candidates(&candidates, odds, space, caller->function, link, FIT_DIRECT);
	calls = unskew_candidates_list(&candidates);
	for (guint i = 0; i < calls->len; i++)
		if (explains(space, g_array_index(calls, struct caller, i).site, link))
			return true;
	return false;
}

static void consider(const struct odds *odds, struct space *space, const struct question *question,
		     enum fit fit, struct ballot *ballot)
{
	g_auto(candidates_t) candidates = { 0 };
	const GArray *calls;

	ballot->total +=
		find_candidates(&candidates, odds, space, question->callee, question->link, fit);
	calls = unskew_candidates_list(&candidates);
	for (guint i = 0; i < calls->len; i++) {
		const struct caller *caller = &g_array_index(calls, struct caller, i);
		double weight = 1;

		if (explains(space, caller->site, question->link))
			weight = unskew_odds_of_edge(odds, space, question->link,
						     caller->site->function);
		else if (fit != FIT_DIRECT ||
			 !may_be_hidden(odds, space, caller->site, question->link))
			continue;
		unskew_ballot_add(ballot, caller,
				  weight * unskew_odds_of_edge(odds, space, caller->site,
							       question->callee));
	}
}

static void find_hidden_caller(const struct odds *odds, struct space *space, struct answer *answer)
{
	const struct callers *callers = unskew_ways_into(space, answer->question.callee);
	struct ballot ballot = { 0 };
	const struct caller *winner;

	consider(odds, space, &answer->question, FIT_DIRECT, &ballot);
	if (callers->through_pointer || (callers->through_dlsym && !ballot.nr_calls))
		consider(odds, space, &answer->question, FIT_INDIRECT, &ballot);
	winner = unskew_ballot_winner(&ballot);
	/* One that has no frame pointer either would need its own caller found, and that may loop. */
	if (winner && site_is_framed(winner->site)) {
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

static const struct answer *hidden_caller(struct odds *odds, struct space *space,
					  struct function *callee, struct site *link)
{
	struct question question = { space->version, g_bit_storage(odds->stacks_learned), callee,
				     link };
	struct answer *answer;

	if (!odds->hidden_callers)
		odds->hidden_callers =
			g_hash_table_new_full(hash_question, same_question, g_free, NULL);
	answer = g_hash_table_lookup(odds->hidden_callers, &question);
	if (answer)
		return answer;
	if (g_hash_table_size(odds->hidden_callers) == MAX_REMEMBERED)
		g_hash_table_remove_all(odds->hidden_callers);
	answer = g_new0(struct answer, 1);
	answer->question = question;
	find_hidden_caller(odds, space, answer);
	g_hash_table_add(odds->hidden_callers, answer);
	return answer;
}

bool unskew_infer_hidden_caller(struct walk *walk, struct odds *odds, u64 link)
{
	struct space *space = walk->evidence->space;
	struct function *callee = frame_function(stack_last(walk->stack));
	const struct answer *answer =
		callee ? hidden_caller(odds, space, callee,
				       link ? space_site(space, link, true) : NULL) :
			 NULL;

	if (!answer || !answer->caller.site)
		return false;
	unskew_push_inferred(walk, &answer->caller, answer->ambiguous);
	return true;
}

struct mending {
	struct walk *walk;
	struct odds *odds;
	const struct chain_link *link; /* the next one, or @end */
	const struct chain_link *end;
};

static enum stack_end accept_link(struct mending *mending, u32 doubts)
{
	enum stack_end end =
		unskew_walk_accept(mending->walk, mending->link->ip, true, SOURCE_FP, doubts);

	mending->link += !end;
	return end;
}

/* The chain goes on above frames that stay unknown, so only the link's call can be checked. */
static enum stack_end skip_unknown(struct mending *mending)
{
	struct walk *walk = mending->walk;

	if (mending->link == mending->end)
		return END_UNKNOWN_CALLER;
	stack_push(walk->stack, 0, NULL, SOURCE_SKEW);
	stack_doubt_last(walk->stack, DOUBT_SKIPPED_CALLER);
	if (accept_link(mending, 0)) {
		walk->stack->nr--;
		return END_UNKNOWN_CALLER;
	}
	evidence_note(walk->evidence, "frame %u has no frame pointer, and its caller is unknown",
		      walk->stack->nr - 3);
	return END_NOT_YET;
}

static enum stack_end step_over_hidden(struct mending *mending)
{
	u64 link = mending->link < mending->end ? mending->link->ip : 0;

	if (unskew_infer_hidden_caller(mending->walk, mending->odds, link) ||
	    !unskew_infer_only_caller(mending->walk))
		return END_NOT_YET;
	return skip_unknown(mending);
}

static enum stack_end step(struct mending *mending, const struct chain *chain)
{
	struct walk *walk = mending->walk;
	struct site *site = stack_last(walk->stack)->site;
	const struct rule *rule = site_rule(site);
	enum stack_end end;

	if (rule && rule->root)
		return END_ROOT;
	if (walk->nr_guide) {
		walk->nr_guide = 0;
		if (!unskew_walk_accept(walk, walk->guide->ip, true, SOURCE_CODE, 0))
			return END_NOT_YET;
	}
	if (rule ? !site_is_framed(site) : site && site->switched)
		return step_over_hidden(mending);
	if (mending->link == mending->end)
		return !rule && site && !site->binary->elf && site->binary->kind == BINARY_FILE ?
			       END_NO_BINARY :
			       unskew_chain_end(chain);
	if (rule) {
		end = accept_link(mending, site_has_frame_pointer(site) && !site->switches ?
						   0 :
						   DOUBT_FRAME_POINTER);
		/*
		 * A real return address that does not fit refutes the guesses before it. Any other
		 * word says nothing against them.
		 */
		if (end &&
		    unskew_edge_fit(walk->evidence->space,
				    space_site(walk->evidence->space, mending->link->ip, true),
				    NULL) &&
		    unskew_drop_guesses(walk->stack))
			return skip_unknown(mending);
		return end;
	}
	if (site && site->binary->native)
		return accept_link(mending, DOUBT_SKIPPED_CALLER);
	/* Without the code, the chain is passed on as it was recorded. */
	stack_push(walk->stack, mending->link->ip,
		   space_site(walk->evidence->space, mending->link->ip, true), SOURCE_FP);
	stack_doubt_last(walk->stack, DOUBT_NO_CODE);
	mending->link++;
	return END_NOT_YET;
}

void unskew_walk_recorded(struct walk *walk, struct odds *odds)
{
	const struct chain *chain = &walk->evidence->sample->chains[CHAIN_USER_FP];
	struct mending mending = { walk, odds, chain->links,
				   chain->nr ? chain->links + chain->nr : chain->links };
	u32 max_depth = walk->max_depth ?: MAX_STACK_DEPTH;
	enum stack_end end;

	do
		end = walk->stack->nr < max_depth ? step(&mending, chain) : END_TOO_DEEP;
	while (!end);
	walk->stack->end = end;
}
