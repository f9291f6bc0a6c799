// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Crosses a window by the branches before the PMI: undoes their calls and returns on the PMI's stack, and
 * takes the stack at each place where the event can have happened.
 */
#include "reconcile/instant.h"
#include "unwind/by_lbr.h"

/* Added to a place's error in run-on. Cycles are far less sure than instructions. */
#define IMPOSSIBLE BIT(32)
#define DOUBTFUL_INSTRUCTIONS 4
#define DOUBTFUL_CYCLES 200
#define COINCIDENCE_CYCLES 30

struct rewind {
	struct evidence *evidence;
	const struct branch_record *record;
	const struct stack *by_pebs;
	struct stack *stack; /* at the place reached; the leaf's IP means nothing */
	u64 end; /* that place */
	u64 instructions; /* from there to the PMI */
	u64 cycles;
	u32 writes; /* the registers that those instructions may have written */
	u32 changed; /* between the two register sets; one that either lacks is in neither mask */
	u32 unchanged;
	u32 run_cycles; /* of the straight run that ends there; 0 if unknown */
	struct stack *best;
	u64 best_error;
	u64 best_distance;
	u32 nr_places;
	bool disagree;
	bool counts_cycles;
};

/* The PEBS registers give the leaf's CFA without any memory. A place with another is not it. */
static bool depth_fits(const struct rewind *rewind)
{
	const struct sample *sample = rewind->evidence->sample;
	const struct stack *stack = rewind->stack, *by_pebs = rewind->by_pebs;
	u64 cfa = by_pebs->frames[0].cfa;

	if (cfa && stack->frames[0].cfa)
		return cfa == stack->frames[0].cfa;
	for (u32 i = 0; i < stack->nr; i++)
		if (stack->frames[i].cfa)
			return stack->frames[i].cfa > (cfa ?: sample->pebs.value[REG_SP] - 1);
	return true;
}

/* The events that the counter saw from a place @rest instructions before the end of a run. */
static u64 distance_of(const struct rewind *rewind, u32 rest, u32 run_length)
{
	if (!rewind->counts_cycles)
		return rewind->instructions + rest;
	if (rewind->record->events_per_instruction)
		return (u64)MIN((double)(rewind->instructions + rest) *
					rewind->record->events_per_instruction,
				UINT32_MAX);
	if (rewind->run_cycles && run_length)
		rest = rest * rewind->run_cycles / (run_length + 1);
	return rewind->cycles + rest;
}

/*
 * A walk from the PEBS registers, given this place's return addresses, has to meet the PMI's frames.
 * If it fails after a frame with a frame pointer, that may merely have been overwritten.
 */
static u64 penalty_of_place(struct rewind *rewind)
{
	struct stack *trial = &rewind->evidence->trial;
	const struct stack *stack = rewind->stack;
	u64 penalty = IMPOSSIBLE;

	unskew_stack_at_event(rewind->evidence, WALK_STALE, stack, trial);
	for (u32 i = 0; i < stack->nr; i++) {
		const struct rule *rule = site_rule(stack->frames[i].site);

		if (!rule || (i && rule->cfa.base != REG_SP))
			penalty = rewind->counts_cycles ? DOUBTFUL_CYCLES : DOUBTFUL_INSTRUCTIONS;
		if (stack->frames[i].cfa)
			return i < trial->nr && stack->frames[i].cfa == trial->frames[i].cfa ?
				       0 :
				       penalty;
	}
	return 0;
}

static void offer_place(struct rewind *rewind, u32 rest, u32 run_length, u32 writes)
{
	struct evidence *evidence = rewind->evidence;
	struct stack *stack = rewind->stack;
	u64 distance = distance_of(rewind, rest, run_length), error;

	if ((rewind->changed & ~writes) || !depth_fits(rewind))
		return;
	stack->frames[0] = (struct frame){ evidence->sample->ip, stack->frames[0].cfa,
					   rewind->by_pebs->frames[0].site, SOURCE_SAMPLE, false };
	error = unskew_run_on_error(evidence, distance) + penalty_of_place(rewind);
	/* The more registers were written and still look the same, the less likely the place. */
	if (rewind->counts_cycles)
		error += (u64)COINCIDENCE_CYCLES * __builtin_popcount(writes & rewind->unchanged);
	rewind->disagree |= rewind->nr_places && !stack_equal(stack, rewind->best);
	if (!rewind->nr_places++ || error < rewind->best_error) {
		unskew_stack_copy(rewind->best, stack);
		rewind->best_error = error;
		rewind->best_distance = distance;
		evidence->window = (int)(rewind->instructions + rest);
	}
}

/* Offers the place, if there is one, in the straight run from @start (0 if unknown) to the end. */
static void search_run(struct rewind *rewind, u64 start, u32 length)
{
	const struct sample *sample = rewind->evidence->sample;
	const struct space *space = rewind->evidence->space;
	bool eventing = sample->flags & SAMPLE_EVENTING_IP;
	u64 next = sample->pebs.value[REG_IP];
	u32 writes = rewind->writes;
	int rest = -1;

	if (sample->ip >= start)
		rest = unskew_lbr_run_length(space, sample->ip, rewind->end, &writes);
	if (rest >= 0 && eventing && regs_has(&sample->pebs, REG_IP)) {
		writes = rewind->writes;
		rest = next >= sample->ip ?
			       unskew_lbr_run_length(space, next, rewind->end, &writes) :
			       -1;
	} else if (eventing) {
		rest--;
	}
	if (rest >= 0)
		offer_place(rewind, rest, length, writes);
}

static bool is_sampled_branch(const struct evidence *evidence, const struct branch *branch)
{
	const struct sample *sample = evidence->sample;
	const struct site *site = space_site(evidence->space, sample->ip, false);

	if (!(sample->flags & SAMPLE_EVENTING_IP) ||
	    (regs_has(&sample->pebs, REG_IP) && sample->pebs.value[REG_IP] != branch->to))
		return false;
	return branch->from == sample->ip ||
	       (site && site->insn.fusible && branch->from == sample->ip + site->insn.length);
}

static bool undo_return(struct rewind *rewind, u64 target)
{
	struct site *site = space_site(rewind->evidence->space, target, true);
	struct frame *leaf = &rewind->stack->frames[0], callee = { 0 };
	const struct rule *rule;

	if (!site || !insn_is_call(&site->insn))
		return false;
	rule = site_rule(site);
	if (rule && leaf->cfa && rule->cfa.base == REG_SP)
		callee.cfa = leaf->cfa - rule->cfa.offset;
	*leaf = (struct frame){ target, leaf->cfa, site,
				rewind->evidence->traced ? SOURCE_PT : SOURCE_LBR, false };
	unskew_stack_insert(rewind->stack, 0, callee);
	return true;
}

static bool undo_branch(struct rewind *rewind, const struct branch *branch)
{
	const struct site *site = space_site(rewind->evidence->space, branch->from, false);
	struct stack *stack = rewind->stack;

	if (!site || site->insn.kind == INSN_UNKNOWN)
		return false;
	if (site->insn.kind == INSN_RETURN)
		return undo_return(rewind, branch->to);
	if (!insn_is_call(&site->insn))
		return true;
	if (stack->nr < 2 || stack->frames[1].ip != branch->from + site->insn.length)
		return false;
	unskew_stack_remove(stack, 0);
	return true;
}

/* Returns whether all of the branches made sense. A signal, for one, breaks their thread. */
static bool rewind_all(struct rewind *rewind)
{
	const struct branch_record *record = rewind->record;

	for (u32 i = 0; i < record->nr; i++) {
		const struct branch *branch = &record->branches[i];
		u32 writes = rewind->writes;
		int length;

		/* A stay in the kernel ends where it began, and leaves the user stack alone. */
		if (!is_user_address(branch->from) || !is_user_address(branch->to))
			continue;
		length = unskew_lbr_run_length(rewind->evidence->space, branch->to, rewind->end,
					       &writes);
		if (length < 0)
			return false;
		search_run(rewind, branch->to, length);
		rewind->instructions += length;
		rewind->cycles += rewind->run_cycles ? rewind->run_cycles - 1 : (u32)length;
		if (!undo_branch(rewind, branch))
			return false;
		if (is_sampled_branch(rewind->evidence, branch))
			offer_place(rewind, 0, 0, writes);
		rewind->writes = writes | unskew_site_writes(space_site(rewind->evidence->space,
									branch->from, false));
		rewind->instructions++;
		rewind->cycles++;
		rewind->run_cycles = branch_cycles(branch);
		rewind->end = branch->from;
	}
	search_run(rewind, 0, 0);
	return true;
}

static void compare_regs(struct rewind *rewind)
{
	const struct sample *sample = rewind->evidence->sample;
	const struct regs *pmi = unskew_user_regs(sample);
	struct site *site = space_site(rewind->evidence->space, rewind->end, false);

	for (int reg = 0; reg < NR_GENERAL_REGS; reg++)
		if (regs_has(&sample->pebs, reg) && regs_has(pmi, reg))
			*(sample->pebs.value[reg] == pmi->value[reg] ?
				  &rewind->unchanged :
				  &rewind->changed) |= BIT(reg);
	/* The PMI may have struck in the middle of it. */
	if (site && site->insn.repeats)
		rewind->writes = unskew_site_writes(site);
}

bool unskew_window_by_branches(struct evidence *evidence, const struct branch_record *record,
			       struct stack *stack)
{
	struct rewind rewind = {
		.evidence = evidence,
		.record = record,
		.by_pebs = stack,
		.stack = &evidence->pmi,
		.best = &evidence->rival,
		.counts_cycles = strstr(evidence->event->name, "cycles"),
	};
	bool whole, reaches;

	if (!rewind.stack->nr)
		return false;
	rewind.end = rewind.stack->frames[0].ip;
	compare_regs(&rewind);
	whole = rewind_all(&rewind);
	evidence_note(evidence, "the branches allow the event at %u places, whose stacks %s",
		      rewind.nr_places, rewind.disagree ? "differ" : "agree");
	if (!rewind.nr_places)
		return false;
	/* If the counter ran on for longer than an LBR goes back, the event may lie beyond it. */
	reaches = record->reaches_event ||
		  (record->branches == evidence->sample->lbr.branches &&
		   evidence->sample->run_on <= MAX(rewind.instructions, rewind.cycles));
	unskew_stack_copy(stack, rewind.best);
	if (rewind.disagree || !whole || !reaches || rewind.best_error >= IMPOSSIBLE)
		stack_lower_verdict(stack, VERDICT_CHECKED);
	if (rewind.nr_places > 1)
		evidence->window = -1;
	else
		unskew_run_on_learn(evidence, rewind.best_distance);
	return true;
}

bool unskew_window_by_trace(struct evidence *evidence, const struct stack *at_pmi,
			    struct stack *stack)
{
	unskew_stack_copy(&evidence->pmi, at_pmi);
	if (!unskew_window_is_empty(evidence))
		return unskew_window_by_branches(evidence, &evidence->traced->branches, stack);
	if (!unskew_step_back(evidence, &evidence->pmi))
		return false;
	unskew_stack_copy(stack, &evidence->pmi);
	return true;
}
