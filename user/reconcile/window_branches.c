// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Crosses a window by the branches before the PMI: undoes their calls and returns on the PMI's stack, and
 * takes the stack at each place where the event can have happened.
 */
#include "base/sorted.h"
#include "reconcile/instant.h"
#include "reconcile/step_back.h"
#include "reconcile/window.h"
#include "trace/thread.h"
#include "unwind/by_lbr.h"

/* Added to a place's error in run-on. Cycles are far less sure than instructions. */
#define IMPOSSIBLE BIT(32)
#define DOUBTFUL_INSTRUCTIONS 4
#define DOUBTFUL_CYCLES 200
#define COINCIDENCE_CYCLES 30

/* The state of the way back from the PMI, and the best place that it has found so far. */
struct rewind {
	struct reconciler *reconciler;
	const struct evidence *evidence;
	const struct branch_record *record;
	const struct stack *by_pebs;
	struct stack *stack; /* at the place reached; the leaf's IP means nothing */
	u64 end; /* that place */
	u64 instructions; /* from there to the PMI */
	u64 branches;
	u64 cycles; /* estimated */
	u64 least_cycles;
	u32 writes; /* the registers that those instructions may have written */
	u32 changed; /* between the two register sets; one that either lacks is in neither mask */
	u32 unchanged;
	u32 run_cycles; /* of the straight run that ends there; 0 if unknown */
	struct stack *best;
	u64 best_error;
	u64 best_distance;
	u32 nr_places;
	bool disagree;
	bool possible; /* some place is not ruled out by a walk from the PEBS registers */
	bool switched; /* the branches lead back into a switch of stacks */
	enum unit unit;
};

/* Beyond a function that has borrowed a stack, addresses say nothing of depth. */
static bool is_on_leaf_stack(const struct frame *frame)
{
	return !frame->site || !frame->site->role || !unskew_site_examine(frame->site)->loaded_sp;
}

/*
 * Whether the stack is as deep at this place as it was at the event. The PEBS registers give the
 * leaf's CFA without any memory, so a place with another CFA is not the event's.
 */
static bool depth_fits(const struct rewind *rewind)
{
	const struct sample *sample = rewind->evidence->sample;
	const struct stack *stack = rewind->stack, *by_pebs = rewind->by_pebs;
	u64 cfa = by_pebs->frames[0].cfa;

	if (cfa && stack->frames[0].cfa)
		return cfa == stack->frames[0].cfa;
	for (u32 i = 0; i < stack->nr && is_on_leaf_stack(&stack->frames[i]); i++)
		if (stack->frames[i].cfa)
			return stack->frames[i].cfa > (cfa ?: sample->pebs.value[REG_SP] - 1);
	return true;
}

/* The events that the counter saw from a place @rest instructions before the end of a run. */
static u64 distance_of(const struct rewind *rewind, u32 rest, u32 run_length)
{
	if (rewind->unit == UNIT_BRANCHES)
		return rewind->branches;
	if (rewind->unit != UNIT_CYCLES)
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
	struct stack *trial = &rewind->reconciler->scratch.trial;
	const struct stack *stack = rewind->stack;
	u64 penalty = IMPOSSIBLE;

	unskew_stack_at_event(rewind->reconciler, WALK_STALE, stack, trial);
	for (u32 i = 0; i < stack->nr && is_on_leaf_stack(&stack->frames[i]); i++) {
		const struct rule *rule = site_rule(stack->frames[i].site);

		if (!rule || (i && rule->cfa.base != REG_SP))
			penalty = rewind->unit == UNIT_CYCLES ? DOUBTFUL_CYCLES :
								DOUBTFUL_INSTRUCTIONS;
		if (stack->frames[i].cfa)
			return i < trial->nr && stack->frames[i].cfa == trial->frames[i].cfa ?
				       0 :
				       penalty;
	}
	return 0;
}

/* Two places may have the same frames, and have come by them in different ways. */
static void share_doubts(struct stack *a, struct stack *b)
{
	for (u32 i = 0; i < a->nr; i++) {
		a->frames[i].doubts |= b->frames[i].doubts;
		b->frames[i].doubts = a->frames[i].doubts;
	}
}

/*
 * Considers the place @rest instructions before the end of the current straight run, which has
 * @run_length. It is ruled out only by the registers: if one has changed that is not among the
 * @writes since, or if the depth does not fit. All else merely ranks it, and any place that is left
 * and has other frames prevents a proof.
 */
static void offer_place(struct rewind *rewind, u32 rest, u32 run_length, u32 writes)
{
	const struct sample *sample = rewind->evidence->sample;
	struct stack *stack = rewind->stack;
	u64 distance = distance_of(rewind, rest, run_length), error;
	bool has_registers = regs_has(&sample->pebs, REG_SP);

	if (has_registers && ((rewind->changed & ~writes) || !depth_fits(rewind)))
		return;
	unskew_stack_set_leaf(stack, sample->ip, rewind->by_pebs->frames[0].site);
	error = has_registers ? penalty_of_place(rewind) : 0;
	rewind->possible |= error < IMPOSSIBLE;
	/* Without a run-on that can be compared, the shortest window is the likeliest. */
	if (sample->run_on && rewind->unit != UNIT_UNKNOWN)
		error += unskew_run_on_error(latency_of(rewind->reconciler), sample->run_on,
					     distance);
	else
		error += MIN(distance, INT32_MAX);
	/* The more registers were written and still look the same, the less likely the place. */
	if (rewind->unit != UNIT_INSTRUCTIONS || !sample->run_on)
		error += (u64)COINCIDENCE_CYCLES * __builtin_popcount(writes & rewind->unchanged);
	if (rewind->nr_places && stack_equal(stack, rewind->best))
		share_doubts(stack, rewind->best);
	else
		rewind->disagree |= rewind->nr_places;
	if (!rewind->nr_places++ || error < rewind->best_error) {
		unskew_stack_copy(rewind->best, stack);
		rewind->best_error = error;
		rewind->best_distance = distance;
		rewind->reconciler->window = (int)(rewind->instructions + rest);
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
	const struct site *site = sampled_site(evidence);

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
	if (site_is_confirmed(site) && leaf->cfa && rule->cfa.base == REG_SP)
		callee.cfa = leaf->cfa - rule->cfa.offset;
	leaf->ip = target;
	leaf->site = site;
	leaf->source = rewind->record->from_trace ? SOURCE_PT : SOURCE_LBR;
	unskew_stack_insert(rewind->stack, 0, callee);
	return true;
}

/* If the branch @index of @record has left a stack, makes @stack that one, but for its leaf. */
static bool undo_turning(const struct branch_record *record, u32 index, struct stack *stack)
{
	const struct turning *turnings = record->turnings ? (void *)record->turnings->data : NULL;
	u64 branch = record->nr_ever - 1 - index;
	size_t count = turnings ? sorted_count_up_to(turnings, record->turnings->len,
						     sizeof(*turnings), load_u64, branch) :
				  0;

	if (!count || turnings[count - 1].branch != branch)
		return false;
	stack->nr = 1;
	stack->frames[0].cfa = 0;
	stack->frames[0].doubts = 0;
	unskew_link_append(turnings[count - 1].before, stack);
	if (stack->nr > 1)
		stack->frames[1].doubts |= DOUBT_ONE_WITNESS;
	return true;
}

/* Takes the stack back over @branch, which is number @index. Returns false if it does not fit. */
static bool undo_branch(struct rewind *rewind, u32 index, const struct branch *branch)
{
	struct site *site = space_site(rewind->evidence->space, branch->from, false);
	struct stack *stack = rewind->stack;

	if (!site || site->insn.kind == INSN_UNKNOWN)
		return false;
	if (undo_turning(rewind->record, index, stack))
		return true;
	/* Before this, the calls and returns were on a stack that the PMI does not show. */
	rewind->switched = !rewind->record->from_trace && site_may_switch(site);
	if (rewind->switched)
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

/*
 * Undoes every branch, and offers each place on the way. Returns false if it had to stop at one
 * that does not follow from the one before, as after a signal.
 */
static bool rewind_all(struct rewind *rewind)
{
	const struct branch_record *record = rewind->record;

	for (u32 i = 0; i < record->nr; i++) {
		struct branch taken = record->branches[i], *branch = &taken;
		u32 writes = rewind->writes;
		int length;

		/* A stay in the kernel ends where it began, and leaves the user stack alone. */
		if (!user_took(branch))
			continue;
		branch->from = unskew_branch_source(rewind->evidence->space, branch);
		length = unskew_lbr_run_length(rewind->evidence->space, branch->to, rewind->end,
					       &writes);
		if (length < 0)
			return false;
		search_run(rewind, branch->to, length);
		rewind->instructions += length;
		rewind->cycles += rewind->run_cycles ? rewind->run_cycles - 1 : (u32)length;
		rewind->least_cycles += rewind->run_cycles ? rewind->run_cycles - 1 :
							     (u32)length / MAX_RETIRED;
		if (!undo_branch(rewind, i, branch))
			return false;
		if (is_sampled_branch(rewind->evidence, branch))
			offer_place(rewind, 0, 0, writes);
		rewind->writes = writes | unskew_site_writes(space_site(rewind->evidence->space,
									branch->from, false));
		rewind->instructions++;
		rewind->branches++;
		rewind->cycles++;
		rewind->least_cycles += !!rewind->run_cycles;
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

/*
 * Whether the branches that have been undone took longer than the counter has run on. Then the
 * event lies among them.
 */
static bool covers_run_on(const struct rewind *rewind)
{
	u64 run_on = rewind->evidence->sample->run_on;

	switch (run_on ? rewind->unit : UNIT_UNKNOWN) {
	case UNIT_CYCLES:
		return run_on < rewind->least_cycles;
	case UNIT_INSTRUCTIONS:
		return run_on < rewind->instructions;
	case UNIT_BRANCHES:
		return run_on < rewind->branches;
	default:
		return false;
	}
}

/* The returns that were undone have brought frames whose calls nothing has looked at yet. */
static bool edges_fit(const struct evidence *evidence, const struct stack *stack)
{
	for (const struct frame *frame = stack->frames + 1; frame < stack->frames + stack->nr;
	     frame++)
		if (frame->source != SOURCE_CFI &&
		    !unskew_edge_fit(evidence->space, frame->site, frame_function(frame - 1)))
			return false;
	return true;
}

/* All that stands between the best place and a proof. @whole says that every branch was undone. */
static u32 doubts_of_rewind(const struct rewind *rewind, bool whole)
{
	const struct frame *leaf = &rewind->by_pebs->frames[0];
	u32 doubts = rewind->disagree || !rewind->possible ? DOUBT_SEVERAL_PLACES : 0;

	if (!(whole && rewind->record->reaches_event) && !covers_run_on(rewind))
		doubts |= rewind->switched ? DOUBT_STACK_SWITCH : DOUBT_LBR_REACH;
	if (rewind->record->may_stop_early)
		doubts |= DOUBT_LBR_REACH;
	/* Places at another depth were passed over, so that depth has to be beyond doubt. */
	if (leaf->cfa && !leaf->cfa_proved)
		doubts |= DOUBT_UNCONFIRMED_RULE;
	return doubts;
}

bool unskew_window_by_branches(struct reconciler *reconciler, const struct branch_record *record,
			       struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	struct rewind rewind = {
		.reconciler = reconciler,
		.evidence = evidence,
		.record = record,
		.by_pebs = stack,
		.stack = &reconciler->scratch.pmi,
		.best = &reconciler->scratch.rival,
		.unit = unskew_event_unit(evidence->event),
	};
	struct site *event = sampled_site(evidence);
	u32 doubts;

	if (!rewind.stack->nr || !event || (!record->from_trace && site_may_switch(event)))
		return false;
	rewind.end = rewind.stack->frames[0].ip;
	compare_regs(&rewind);
	doubts = doubts_of_rewind(&rewind, rewind_all(&rewind));
	evidence_note(evidence, "the branches allow the event at %u places, whose stacks %s",
		      rewind.nr_places, rewind.disagree ? "differ" : "agree");
	if (rewind.nr_places != 1)
		reconciler->window = -1;
	if (!rewind.nr_places || !edges_fit(evidence, rewind.best))
		return false;
	unskew_stack_copy(stack, rewind.best);
	stack->doubts |= doubts;
	if (!doubts)
		stack->proof = record->from_trace ? PROOF_TRACE : PROOF_LBR;
	if (rewind.nr_places == 1 && rewind.unit != UNIT_UNKNOWN)
		unskew_run_on_learn(latency_of(reconciler), evidence->sample->run_on,
				    rewind.best_distance);
	return true;
}

bool unskew_window_by_trace(struct reconciler *reconciler, const struct stack *at_pmi,
			    struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct branch_record *record = &evidence->traced->branches;

	unskew_stack_copy(&reconciler->scratch.pmi, at_pmi);
	if (!window_is_empty(evidence))
		return unskew_window_by_branches(reconciler, record, stack);
	if (record->nr && is_precise(evidence) && is_sampled_branch(evidence, record->branches) &&
	    undo_turning(record, 0, &reconciler->scratch.pmi))
		unskew_stack_set_leaf(&reconciler->scratch.pmi, evidence->sample->ip,
				      sampled_site(evidence));
	else if (!unskew_step_back(evidence, &reconciler->scratch.pmi))
		return false;
	unskew_stack_copy(stack, &reconciler->scratch.pmi);
	return true;
}
