// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/sframe.h"
#include "unwind/by_fp.h"
#include "unwind/hooks.h"
#include "unwind/walk.h"

#define URETPROBE_PUSHES 3
/* No signal frame is as large as the first, and no other frame as the second. */
#define MAX_SIGNAL_FRAME (32 << 10)
#define MAX_FRAME (8 << 20)

struct walk unskew_walk_new(const struct evidence *evidence, u32 flags, const struct regs *regs,
			    struct stack *stack)
{
	struct walk walk = { .evidence = evidence, .stack = stack, .flags = flags };

	walk.at.regs = *regs;
	walk.at.copy = &evidence->sample->user_stack;
	if (flags & (WALK_BLIND | WALK_STALE))
		walk.at.below_sp = flags & WALK_BLIND ? BELOW_SP_LOST : BELOW_SP_POPPED;
	return walk;
}

enum stack_end unskew_walk_accept(struct walk *walk, u64 ip, bool is_return,
				  enum frame_source source, u32 doubts)
{
	struct space *space = walk->evidence->space;
	struct site *site = is_kernel_address(ip) ? NULL : space_site(space, ip, is_return);

	if (!(walk->flags & WALK_BLIND)) {
		if (!site || !unskew_edge_fit(space, site, frame_function(stack_last(walk->stack))))
			return END_BAD_FRAME;
		if (G_UNLIKELY(!site->binary->native) && unskew_call_is_unseen(site))
			doubts |= DOUBT_UNSEEN_CALL;
	}
	stack_push(walk->stack, ip, site, source);
	stack_doubt_last(walk->stack, doubts);
	return END_NOT_YET;
}

/* Whether a table that counts from SP puts the frame's end where its frame pointer does. */
static bool table_bears_out(const struct walk *walk, struct site *site, u64 cfa)
{
	const struct regs *regs = &walk->at.regs;

	return site_is_confirmed(site) && site_is_framed(site) && site->cfi->cfa.base == REG_SP &&
	       regs_has(regs, REG_SP) && !(walk->at.unsure & BIT(REG_SP)) &&
	       regs->value[REG_SP] + site->cfi->cfa.offset == cfa;
}

static enum stack_end step_by_fp(struct walk *walk, struct site *site)
{
	const struct sample *sample = walk->evidence->sample;
	const struct chain *chain = &sample->chains[CHAIN_USER_FP];
	const struct chain_link *link;
	struct regs caller;
	enum stack_end end = unskew_fp_step(chain, &walk->at.regs, &sample->user_stack, &caller);
	bool borne_out, vouched;

	if (end)
		return end;
	link = unskew_fp_link(chain, walk->at.regs.value[REG_BP]);
	borne_out = table_bears_out(walk, site, caller.value[REG_SP]);
	vouched = borne_out || (site_has_frame_pointer(site) && !site->switches &&
				!(walk->at.unsure & BIT(REG_BP)));
	if (!walk->may_cross && !borne_out) {
		if (caller.value[REG_SP] <= walk->at.regs.value[REG_SP])
			return END_FP_NOT_RISING;
		if (link && (link->flags & LINK_SWITCHED))
			return END_FP_OFF_STACK;
	}
	stack_last(walk->stack)->cfa = caller.value[REG_SP];
	stack_last(walk->stack)->cfa_proved = false;
	end = unskew_walk_accept(walk, caller.value[REG_IP], site->role != RUNTIME_INJECTED,
				 SOURCE_FP, vouched ? 0 : DOUBT_FRAME_POINTER);
	if (end)
		return end;
	walk->at.regs = caller;
	/* A realigned frame lies at an unknown distance below its caller's. */
	walk->at.unsure = borne_out || (vouched && site->cfi->cfa.base == REG_BP) ? 0 : BIT(REG_SP);
	walk->by_fp = true;
	walk->may_cross = false;
	walk->left_stack = false;
	return END_NOT_YET;
}

/* The handler has rewritten its signal frame, which no longer says what was interrupted. */
static bool is_being_injected(const struct walk *walk, const struct step *step)
{
	struct site *site = space_site(walk->evidence->space, step->caller.value[REG_IP], false);

	return site_starts_function(site) && site->role == RUNTIME_INJECTED &&
	       !(walk->flags & WALK_BLIND);
}

static enum stack_end take(struct walk *walk, const struct site *site, struct step *step)
{
	enum frame_source source = walk->flags & WALK_SFRAME ? SOURCE_SFRAME :
				   step->rule == site->cfi   ? SOURCE_CFI :
							       SOURCE_CODE;
	const struct stack_copy *copy = walk->at.copy;
	bool signal = step->rule->signal, guided = walk->nr_guide && !signal;
	struct frame *frame = stack_last(walk->stack);
	enum stack_end end = step->end;

	if (!step->caller.valid)
		return end;
	frame->cfa = step->caller.value[REG_SP];
	frame->cfa_proved = !step->doubts;
	if (guided) {
		regs_set(&step->caller, REG_IP, walk->guide->ip);
		source = walk->guide->source;
		step->doubts |= walk->guide->doubts;
	} else if (end) {
		/* No frame can lie above the top of the stack. */
		return end == END_STACK_CUT && copy->reaches_top && frame->cfa > copy->base &&
				       !walk->past_signal ?
			       END_BAD_FRAME :
			       end;
	}
	if (G_UNLIKELY(signal) && is_being_injected(walk, step))
		return END_STACK_SWITCH;
	end = unskew_walk_accept(walk, step->caller.value[REG_IP],
				 !signal && site->role != RUNTIME_INJECTED, source, step->doubts);
	if (end)
		return end;
	if (guided) {
		walk->guide++;
		walk->nr_guide--;
	}
	if (G_UNLIKELY(signal)) {
		u64 sp = step->caller.value[REG_SP];

		walk->past_signal = true;
		walk->left_stack = sp - walk->at.regs.value[REG_SP] > MAX_SIGNAL_FRAME &&
				   !stack_copy_covers(copy, sp);
		walk->may_cross = true;
	}
	walk->at.regs = step->caller;
	walk->at.unsure = step->unsure;
	return END_NOT_YET;
}

/* The function has returned into the trampoline, which may have pushed a few words since. */
static bool step_from_uretprobe(struct walk *walk)
{
	const struct evidence *evidence = walk->evidence;
	u64 cfa = walk->at.regs.value[REG_SP];

	for (int i = 0; i <= URETPROBE_PUSHES; i++, cfa += 8) {
		u64 ip = unskew_hooked_address(evidence->sample, evidence->space, HOOK_URETPROBE,
					       cfa - 8);

		if (!ip)
			continue;
		stack_last(walk->stack)->cfa = cfa;
		regs_set(&walk->at.regs, REG_SP, cfa);
		regs_set(&walk->at.regs, REG_IP, ip);
		return !unskew_walk_accept(walk, ip, true, SOURCE_KERNEL, DOUBT_UNCONFIRMED_RULE);
	}
	return false;
}

/* Nothing says that such a function has a frame pointer, so its caller may be skipped. */
static enum stack_end step_without_rule(struct walk *walk, struct site *site)
{
	if (!(walk->flags & WALK_BLIND) && unskew_trampoline_around(site) == HOOK_URETPROBE)
		return step_from_uretprobe(walk) ? END_NOT_YET : END_UNKNOWN_CALLER;
	if (!(walk->flags & WALK_BLIND) && !step_by_fp(walk, site)) {
		if (unskew_edge_fit(walk->evidence->space, stack_last(walk->stack)->site,
				    site->function) != FIT_DIRECT)
			stack_doubt_last(walk->stack, DOUBT_SKIPPED_CALLER);
		return END_NOT_YET;
	}
	if (site->binary->elf)
		return site->binary->native ? END_NO_CFI : END_NOT_X86_64;
	return site->binary->kind == BINARY_FILE ? END_NO_BINARY : END_NO_CFI;
}

/* The code's rule can be wrong too. If it leads to no caller, the table gets its turn. */
static enum stack_end step_by_rules(struct walk *walk, struct site *site, struct step *step)
{
	struct frame *frame = stack_last(walk->stack), first;
	enum stack_end end;
	struct step second;

	unskew_step_at(site, &walk->at, step);
	if (G_UNLIKELY(step->doubts & (DOUBT_WRONG_TABLE | DOUBT_NO_TABLE)))
		evidence_note(walk->evidence,
			      "at %#" PRIx64 " the CFI is %s: the rule is from the code",
			      site->vaddr, site->cfi ? "wrong" : "missing");
	end = take(walk, site, step);
	if (end != END_BAD_FRAME || !site->cfi || site->cfi->root || step->rule == site->cfi ||
	    site->loaded_sp)
		return end;
	first = *frame;
	unskew_step_by_rule(site->cfi, &walk->at, &second);
	second.doubts |= step->doubts & DOUBT_STACK_SWITCH;
	if (!take(walk, site, &second))
		return END_NOT_YET;
	*frame = first;
	return end;
}

static enum stack_end step_by_sframe(struct walk *walk, struct site *site)
{
	const struct rule *rule = unskew_sframe_rule(site->binary, site_place(site));
	struct step step;

	/* Version 2 cannot mark a root. */
	if (site_is_root(site) || (rule && rule->root))
		return END_ROOT;
	if (!rule)
		return END_NO_SFRAME;
	unskew_step_by_rule(rule, &walk->at, &step);
	return take(walk, site, &step);
}

/*
 * A task in rt_sigreturn has its IP just past the restorer, where another function may start. The
 * system call instruction has left that IP in CX.
 */
static struct site *site_with_rule(const struct walk *walk, const struct frame *frame)
{
	const struct regs *regs = &walk->at.regs;
	struct site *before;

	if (G_LIKELY(frame->site && frame->site->is_return) || (walk->flags & WALK_BLIND))
		return frame->site;
	before = space_site(walk->evidence->space, frame->ip - SYSCALL_LENGTH, false);
	if (before && before->is_trampoline && before->insn.kind == INSN_SYSCALL &&
	    (!site_starts_function(frame->site) ||
	     (regs_has(regs, REG_CX) && regs->value[REG_CX] == frame->ip)))
		return before;
	return frame->site;
}

/* Whether a step has failed because its function runs on another stack than it was called on. */
static bool frame_is_elsewhere(const struct walk *walk, const struct site *site,
			       const struct step *step)
{
	return site->loaded_sp &&
	       (site->role || !step->caller.valid ||
		step->caller.value[REG_SP] - walk->at.regs.value[REG_SP] > MAX_FRAME);
}

/*
 * Takes one step from the stack's last frame, whose registers are in @walk->at. The source is the
 * table's rule held against the code's, or the frame pointer where that is asked for or they fail.
 *
 * On success it returns END_NOT_YET. The caller's frame has then been appended with every doubt of
 * the step, its call fits the callee unless the walk is blind, and @walk->at has its registers.
 * Otherwise it appends nothing, and returns why the stack ends. If only the return address was
 * missing, @walk->beyond has the caller's other registers, from which repair/ can go on.
 */
static enum stack_end step(struct walk *walk)
{
	struct site *site = site_with_rule(walk, stack_last(walk->stack));
	bool blind = walk->flags & WALK_BLIND;
	const struct rule *rule;
	enum stack_end end;
	struct step step;

	if (!site)
		return END_NO_MAPPING;
	if (walk->flags & WALK_SFRAME)
		return step_by_sframe(walk, site);
	rule = blind ? unskew_site_examine(site)->cfi : site_rule(site);
	walk->may_cross |= site->loaded_sp;
	if (!rule)
		return site->switched ? END_STACK_SWITCH : step_without_rule(walk, site);
	if (rule->root)
		return END_ROOT;
	if (blind) {
		unskew_step_by_rule(rule, &walk->at, &step);
		return take(walk, site, &step);
	}
	if ((walk->flags & WALK_FP) && site_is_framed(site) && !walk->nr_guide)
		return step_by_fp(walk, site);
	end = step_by_rules(walk, site, &step);
	if (G_LIKELY(!end))
		return END_NOT_YET;
	if (walk->left_stack || frame_is_elsewhere(walk, site, &step))
		end = END_STACK_SWITCH;
	if (end != END_BAD_FRAME && site_is_framed(site) && !step_by_fp(walk, site))
		return END_NOT_YET;
	/* In JIT code, a jump within a frame can be taken for a stub's tail call. */
	if (site->generated && !site->cfi && !rule->framed && !walk->nr_guide &&
	    !step_without_rule(walk, site))
		return END_NOT_YET;
	/* A return address can have been overwritten, or lie below the start of the copy. */
	if (step.caller.valid && !rule->signal && !walk->nr_guide &&
	    (end == END_BAD_FRAME ||
	     (end == END_STACK_CUT && step.caller.value[REG_SP] <= walk->at.copy->base)))
		walk->beyond = step.caller;
	return end;
}

/*
 * Nearly all steps are from a plain site, with all that it has saved in the copy. This does what
 * step() does for those, in place. It changes nothing, and returns false, if anything is unusual.
 */
static inline bool step_plainly(struct walk *walk)
{
	struct frame *frame = stack_last(walk->stack);
	const struct stack_copy *copy = walk->at.copy;
	struct space *space = walk->evidence->space;
	const struct site *site = frame->site;
	struct regs *regs = &walk->at.regs;
	const struct rule *rule;
	struct site *caller;
	u64 cfa, lowest, ip;
	const u8 *top;
	u32 valid;

	if (!site || !site->is_plain || !site->is_return)
		return false;
	rule = site->cfi;
	if (!regs_has(regs, REG_SP) || !(regs->valid & ~walk->at.unsure & BIT(rule->cfa.base)))
		return false;
	cfa = regs->value[rule->cfa.base] + rule->cfa.offset;
	lowest = cfa - rule->span;
	if (lowest < regs->value[REG_SP] || lowest > cfa || !stack_copy_covers(copy, lowest) ||
	    !stack_copy_covers(copy, cfa - 8) || stack_copy_has_hole(copy, lowest) ||
	    stack_copy_has_hole(copy, cfa - 1))
		return false;
	top = copy->data + (cfa - copy->base);
	ip = load_u64(top - 8);
	caller = is_kernel_address(ip) ? NULL : space_site(space, ip, true);
	if (!caller || !insn_is_call(&caller->insn) ||
	    !unskew_flow_fit(space, caller, site->function))
		return false;
	frame->cfa = cfa;
	frame->cfa_proved = true;
	valid = (regs->valid & rule->kept) | BIT(REG_SP);
	if (G_UNLIKELY(regs_has(regs, REG_11)))
		valid |= site->code->kept & BIT(REG_11);
	for (const struct location *slot = rule->saved; slot < rule->saved + rule->nr_saved;
	     slot++) {
		regs->value[slot->reg] = load_u64(top + slot->offset);
		valid |= BIT(slot->reg);
	}
	regs->value[REG_SP] = cfa;
	regs->valid = valid;
	walk->at.unsure &= rule->kept;
	if (walk->at.below_sp == BELOW_SP_POPPED)
		walk->at.unsure |= CALLEE_SAVED_REGS & ~rule->kept;
	stack_push(walk->stack, ip, caller, SOURCE_CFI);
	return true;
}

void unskew_walk_on(struct walk *walk)
{
	bool may_be_plain = !(walk->flags & (WALK_BLIND | WALK_SFRAME | WALK_FP));
	u32 max_depth = walk->max_depth ?: MAX_STACK_DEPTH;
	enum stack_end end;

	walk->beyond.valid = 0;
	do {
		while (may_be_plain && !walk->nr_guide && walk->stack->nr < max_depth &&
		       step_plainly(walk))
			;
		end = walk->stack->nr < max_depth ? step(walk) : END_TOO_DEEP;
	} while (!end);
	walk->stack->end = end;
}

bool unskew_walk_start(struct walk *walk, enum frame_source source)
{
	u64 ip = walk->at.regs.value[REG_IP];

	if (!regs_has(&walk->at.regs, REG_IP)) {
		walk->stack->end = END_NO_REGS;
		return false;
	}
	stack_push(walk->stack, ip, space_site(walk->evidence->space, ip, false), source);
	return true;
}
