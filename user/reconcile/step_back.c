// SPDX-License-Identifier: GPL-2.0-or-later
#include "reconcile/step_back.h"
#include "x86/jumps.h"

static struct frame event_frame(const struct evidence *evidence)
{
	return (struct frame){ .ip = evidence->sample->ip, .site = sampled_site(evidence) };
}

static bool branch_leads_to(const struct site *site, u64 ip, u64 next)
{
	return next == ip + (site->insn.operand - site->vaddr) ||
	       (site->insn.kind == INSN_BRANCH && next == ip + site->insn.length);
}

bool unskew_can_follow(const struct evidence *evidence, u64 next)
{
	struct frame event = event_frame(evidence);
	const struct site *site = event.site, *second;
	u64 after;

	switch (site ? site->insn.kind : INSN_UNKNOWN) {
	case INSN_UNKNOWN:
		return false;
	case INSN_PLAIN:
		after = event.ip + site->insn.length;
		if (next == after || (site->insn.repeats && next == event.ip))
			return true;
		second = site->insn.fusible ? space_site(evidence->space, after, false) : NULL;
		return second && second->insn.kind == INSN_BRANCH &&
		       branch_leads_to(second, after, next);
	case INSN_BRANCH:
	case INSN_JUMP:
	case INSN_CALL:
		return branch_leads_to(site, event.ip, next);
	default:
		return true;
	}
}

/*
 * The site at @ip, if a return to there has ended a call. Else NULL: a retpoline's return, for one,
 * goes to the start of a function, and so is a jump.
 */
static struct site *return_site(const struct evidence *evidence, u64 ip)
{
	struct site *site = space_site(evidence->space, ip, true);

	if (!site || site->is_trampoline || !site_has_code(site))
		return site;
	return insn_is_call(&site->insn) && !site_starts_function(site) ? site : NULL;
}

/* Whether the sampled instruction, at @event, has moved SP to another stack on its way to @next. */
static bool switches_stack(const struct evidence *evidence, struct site *event, struct site *next)
{
	/* The kernel's entry code changes stacks too, but keeps its callers. */
	return next && (event->binary->elf || (evidence->sample->flags & SAMPLE_NEXT_STACK)) &&
	       event->insn.kind == INSN_PLAIN && unskew_site_examine(next)->switched &&
	       !unskew_site_examine(event)->switched;
}

bool unskew_step_back(const struct evidence *evidence, struct stack *stack)
{
	struct frame event = event_frame(evidence), *leaf = &stack->frames[0];
	struct site *site;

	if (!(evidence->sample->flags & SAMPLE_EVENTING_IP))
		return leaf->ip == event.ip;
	if (!unskew_can_follow(evidence, leaf->ip) ||
	    (is_kernel_address(event.ip) && switches_stack(evidence, event.site, leaf->site)))
		return false;
	if (insn_is_call(&event.site->insn) &&
	    !unskew_is_retpoline(event.site->binary, event.site->vaddr) &&
	    !unskew_call_is_jump(event.site->binary, &event.site->insn)) {
		if (stack->nr > 1 && stack->frames[1].ip != event.ip + event.site->insn.length)
			return false;
		if (stack->nr > 1)
			unskew_stack_remove(stack, 0);
		else if (stack->end == END_ROOT)
			return false;
	}
	site = event.site->insn.kind == INSN_RETURN ? return_site(evidence, leaf->ip) : NULL;
	/* sync_core() serializes the CPU by an IRET to the next instruction. */
	if (site ||
	    (event.site->insn.kind == INSN_FAR && leaf->ip != event.ip + event.site->insn.length)) {
		leaf->site = site ?: leaf->site;
		leaf->source = SOURCE_CODE;
		unskew_stack_insert(stack, 0, event);
	} else {
		unskew_stack_set_leaf(stack, event.ip, event.site);
		/* That a return was a jump is inferred, and only from the code at its target. */
		if (event.site->insn.kind == INSN_RETURN && stack->nr > 1)
			stack->frames[1].doubts |= DOUBT_INFERRED_CALLER;
	}
	if (stack->nr > 1 && !is_kernel_address(event.ip) &&
	    unskew_site_examine(event.site)->in_switch)
		stack->frames[1].doubts |= DOUBT_STACK_SWITCH;
	return true;
}

/* perf keeps no next IP, but its callchain or its LBR may give it away. */
static u64 next_ip(const struct walk *walk)
{
	const struct sample *sample = walk->evidence->sample;

	if (regs_has(&walk->at.regs, REG_IP))
		return walk->at.regs.value[REG_IP];
	if (sample->lbr.nr && sample->lbr.branches[0].from == sample->ip &&
	    walk->evidence->event->lbr != LBR_CALL_STACK)
		return sample->lbr.branches[0].to;
	return regs_has(&sample->pmi, REG_IP) ? sample->pmi.value[REG_IP] : 0;
}

/* The popped return address is where control went on, unless the return was really a jump. */
static void undo_return(struct walk *walk, struct site *site, struct frame *target)
{
	const struct rule *rule = site_rule(site);

	*target = (struct frame){ .ip = next_ip(walk), .source = SOURCE_CODE };
	walk->at.regs.value[REG_SP] -= sizeof(u64);
	if (!walk->nr_guide && (!rule || location_is(&rule->cfa, REG_SP, 8)) &&
	    !is_kernel_address(target->ip) && return_site(walk->evidence, target->ip)) {
		walk->guide = target;
		walk->nr_guide = 1;
	}
}

/* Makes the registers fit the rule of some IP that has the event's callers, and returns that IP. */
static u64 undo(struct walk *walk, const struct frame *event, struct frame *target)
{
	const struct evidence *evidence = walk->evidence;

	switch (event->site->insn.kind) {
	case INSN_RETURN:
		evidence_note(evidence,
			      "the sampled instruction is a return: its frame is put back");
		undo_return(walk, event->site, target);
		return event->ip;
	case INSN_CALL:
	case INSN_INDIRECT_CALL:
		evidence_note(evidence, "the sampled instruction is a call: its push is undone");
		walk->at.regs.value[REG_SP] += sizeof(u64);
		return event->ip;
	case INSN_PLAIN:
		return event->ip + event->site->insn.length;
	case INSN_UNKNOWN:
		evidence_note(evidence, "the sampled instruction is unknown, so it is not undone");
		if (evidence->sample->chains[CHAIN_USER_FP].nr)
			walk->stack->doubts |= DOUBT_NO_CODE;
		return event->ip;
	default:
		/* Jumps and system calls leave alone the registers that a rule reads. */
		return event->ip;
	}
}

void unskew_walk_from_event(struct walk *walk, const struct guesser *guesser)
{
	const struct evidence *evidence = walk->evidence;
	struct frame event = event_frame(evidence), target;
	struct stack *stack = walk->stack;
	bool eventing = event.site && (evidence->sample->flags & SAMPLE_EVENTING_IP);

	regs_set(&walk->at.regs, REG_IP, eventing ? undo(walk, &event, &target) : event.ip);
	unskew_walk_start(walk, SOURCE_SAMPLE);
	if (eventing && switches_stack(evidence, event.site, stack->frames[0].site)) {
		evidence_note(evidence,
			      "the sampled instruction has left its stack, and SP with it");
		stack->end = END_STACK_SWITCH;
	} else {
		unskew_walk_guessing(walk, guesser);
	}
	unskew_stack_set_leaf(stack, event.ip, event.site);
	walk->nr_guide = 0;
	walk->guide = NULL;
}
