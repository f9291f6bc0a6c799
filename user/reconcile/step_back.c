// SPDX-License-Identifier: GPL-2.0-or-later
/* The half step: a precise IP is from before its instruction, and the registers from after it. */
#include "unwind/walk.h"

static struct frame event_frame(const struct evidence *evidence)
{
	u64 ip = evidence->sample->ip;

	return (struct frame){ .ip = ip, .site = space_site(evidence->space, ip, false) };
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

/* A retpoline's return goes to the start of a function, and so is a jump. */
static struct site *return_site(const struct evidence *evidence, u64 ip)
{
	struct site *site = space_site(evidence->space, ip, true);

	if (!site || site->is_trampoline || !site_has_code(site))
		return site;
	return insn_is_call(&site->insn) && !site_starts_function(site) ? site : NULL;
}

static bool is_retpoline_call(const struct site *site)
{
	return site->function && unskew_flow_calls_into_itself(site->function, &site->insn);
}

bool unskew_step_back(struct evidence *evidence, struct stack *stack)
{
	struct frame event = event_frame(evidence), *leaf = &stack->frames[0];
	struct site *site;

	if (!(evidence->sample->flags & SAMPLE_EVENTING_IP))
		return leaf->ip == event.ip;
	if (!unskew_can_follow(evidence, leaf->ip))
		return false;
	if (insn_is_call(&event.site->insn) && !is_retpoline_call(event.site)) {
		if (stack->nr > 1 && stack->frames[1].ip != event.ip + event.site->insn.length)
			return false;
		if (stack->nr > 1)
			unskew_stack_remove(stack, 0);
		else if (stack->end == END_ROOT)
			return false;
	}
	site = event.site->insn.kind == INSN_RETURN ? return_site(evidence, leaf->ip) : NULL;
	if (site || event.site->insn.kind == INSN_FAR) {
		leaf->site = site ?: leaf->site;
		leaf->source = SOURCE_CODE;
		unskew_stack_insert(stack, 0, event);
	} else {
		/* That a return was a jump is inferred, and only from the code at its target. */
		if (event.site->insn.kind == INSN_RETURN)
			stack_lower_verdict(stack, VERDICT_CHECKED);
		event.cfa = leaf->cfa;
		*leaf = event;
	}
	return true;
}

/* perf keeps no next IP, but its callchain or its LBR may give it away. */
static u64 next_ip(const struct walk *walk)
{
	const struct sample *sample = walk->evidence->sample;

	if (regs_has(&walk->regs, REG_IP))
		return walk->regs.value[REG_IP];
	if (sample->lbr.nr && sample->lbr.branches[0].from == sample->ip &&
	    walk->evidence->event->lbr != LBR_CALL_STACK)
		return sample->lbr.branches[0].to;
	return regs_has(&sample->pmi, REG_IP) ? sample->pmi.value[REG_IP] : 0;
}

static void undo_return(struct walk *walk)
{
	struct frame target = { .ip = next_ip(walk), .source = SOURCE_CODE };
	const struct frame *guide = walk->guide;
	u32 nr_guide = walk->nr_guide;

	walk->regs.value[REG_SP] -= sizeof(u64);
	regs_set(&walk->regs, REG_IP, walk->evidence->sample->ip);
	if (!nr_guide && !is_kernel_address(target.ip) && return_site(walk->evidence, target.ip)) {
		walk->guide = &target;
		walk->nr_guide = 1;
	}
	unskew_walk_from_regs(walk, SOURCE_SAMPLE);
	walk->guide = guide;
	walk->nr_guide = nr_guide;
}

void unskew_walk_from_event(struct walk *walk)
{
	struct evidence *evidence = walk->evidence;
	struct frame event = event_frame(evidence);
	u32 leaf = walk->stack->nr;
	u64 ip = event.ip;

	if (event.site && (evidence->sample->flags & SAMPLE_EVENTING_IP)) {
		switch (event.site->insn.kind) {
		case INSN_RETURN:
			evidence_note(evidence,
				      "the sampled instruction is a return: its frame is put back");
			undo_return(walk);
			return;
		case INSN_CALL:
		case INSN_INDIRECT_CALL:
			evidence_note(evidence,
				      "the sampled instruction is a call: its push is undone");
			walk->regs.value[REG_SP] += sizeof(u64);
			break;
		case INSN_PLAIN:
		case INSN_SYSCALL:
			/*
			 * The callers are the same, and the rule that fits the registers is the
			 * next. A restorer has one rule throughout, and nothing follows its end.
			 */
			if (!event.site->is_trampoline || event.site->insn.kind != INSN_SYSCALL)
				ip += event.site->insn.length;
			break;
		case INSN_UNKNOWN:
			evidence_note(evidence,
				      "the sampled instruction is unknown, so it is not undone");
			if (evidence->sample->chains[CHAIN_USER_FP].nr)
				stack_lower_verdict(walk->stack, VERDICT_SPLICED);
			break;
		default:
			break;
		}
	}
	regs_set(&walk->regs, REG_IP, ip);
	unskew_walk_from_regs(walk, SOURCE_SAMPLE);
	event.cfa = walk->stack->frames[leaf].cfa;
	walk->stack->frames[leaf] = event;
}
