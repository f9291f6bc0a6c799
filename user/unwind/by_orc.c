// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/orc.h"
#include "unwind/by_orc.h"
#include "unwind/entry_frame.h"
#include "unwind/memory.h"

static const u8 base_regs[] = {
	[ORC_BASE_AX] = REG_AX,	 [ORC_BASE_DX] = REG_DX,	  [ORC_BASE_DI] = REG_DI,
	[ORC_BASE_BP] = REG_BP,	 [ORC_BASE_SP] = REG_SP,	  [ORC_BASE_R10] = REG_10,
	[ORC_BASE_R13] = REG_13, [ORC_BASE_BP_INDIRECT] = REG_BP, [ORC_BASE_SP_INDIRECT] = REG_SP,
};

/* Finds what the entry calls SP: the caller's, or the address of the saved registers. */
static bool locate(const struct orc_entry *entry, const struct regs *regs,
		   const struct stack_copy *copy, u64 *sp)
{
	if (entry->sp_base < ORC_BASE_AX || !regs_has(regs, base_regs[entry->sp_base]))
		return false;
	*sp = regs->value[base_regs[entry->sp_base]];
	if (entry->sp_base == ORC_BASE_SP_INDIRECT && stack_copy_read(copy, *sp, sp))
		return false;
	*sp += entry->sp_offset;
	return entry->sp_base != ORC_BASE_BP_INDIRECT || !stack_copy_read(copy, *sp, sp);
}

static void restore_bp(const struct orc_entry *entry, const struct regs *regs,
		       const struct stack_copy *copy, u64 sp, struct regs *caller)
{
	u64 slot = (entry->bp_base == ORC_BASE_BP ? regs->value[REG_BP] : sp) + entry->bp_offset,
	    bp;

	if (entry->bp_base == ORC_BASE_UNDEFINED)
		return;
	regs_forget(caller, REG_BP);
	if (!stack_copy_read(copy, slot, &bp))
		regs_set(caller, REG_BP, bp);
}

/* Else the copy was too short to tell. */
static bool is_past_top(const struct stack_copy *copy, u64 sp, u64 end)
{
	copy = stack_copy_with(copy, sp - 8);
	return copy->reaches_top && stack_copy_covers(copy, sp - 8) &&
	       end > copy->base + copy->size;
}

static void follow_regs(const struct evidence *evidence, const struct orc_entry *entry,
			const struct regs *regs, u64 sp, struct answer *answer)
{
	u64 frame = entry->type == ORC_REGS ? sp + SAVED_REGS_SIZE : sp;
	enum entry_frame kind = unskew_entry_frame_read(evidence, frame, sp, regs, answer);

	if (kind == FRAME_OF_USER)
		answer->kind = ANSWER_ROOT;
	else if (kind == FRAME_UNREADABLE &&
		 is_past_top(&evidence->sample->kernel_stack, regs->value[REG_SP],
			     frame + IRET_FRAME_SIZE))
		answer->kind = ANSWER_STOP;
	else if (kind != FRAME_UNREADABLE)
		answer_set_caller(answer, evidence->space, answer_ip(answer), entry->signal);
}

static void follow_call(const struct evidence *evidence, const struct orc_entry *entry,
			const struct regs *regs, u64 sp, struct answer *answer)
{
	const struct stack_copy *copy = &evidence->sample->kernel_stack;
	u64 ip;

	answer->regs = *regs;
	answer->regs.valid &= BIT(REG_BP);
	regs_set(&answer->regs, REG_SP, sp);
	/* The kernel takes a step that does not rise for a fault. */
	if (regs->value[REG_SP] - sp < CAPTURE_PAGE_SIZE &&
	    stack_copy_with(copy, sp) == stack_copy_with(copy, regs->value[REG_SP]))
		answer->kind = ANSWER_STOP;
	else if (!stack_copy_read(copy, sp - 8, &ip))
		answer_set_caller(answer, evidence->space, ip, entry->signal);
	else if (is_past_top(copy, regs->value[REG_SP], sp))
		answer->kind = ANSWER_STOP;
}

const struct orc_entry *unskew_answer_by_orc(const struct evidence *evidence,
					     const struct site *site, const struct regs *regs,
					     struct answer *answer)
{
	const struct orc_entry *entry = site ? unskew_orc_at(site->binary, site_place(site)) : NULL;
	const struct stack_copy *copy = &evidence->sample->kernel_stack;
	u64 sp;

	*answer = (struct answer){ .source = SOURCE_ORC };
	if (!entry)
		return NULL;
	if (entry->type == ORC_UNDEFINED || entry->type == ORC_END_OF_STACK) {
		answer->kind = entry->type == ORC_UNDEFINED ? ANSWER_STOP : ANSWER_ROOT;
	} else if (locate(entry, regs, copy, &sp)) {
		(orc_has_regs(entry) ? follow_regs : follow_call)(evidence, entry, regs, sp,
								  answer);
		restore_bp(entry, regs, copy, sp, &answer->regs);
	}
	return entry;
}

bool unskew_orc_applies(const struct evidence *evidence)
{
	const struct regs *pmi = &evidence->sample->pmi;
	const struct site *site = regs_has(pmi, REG_IP) ?
					  space_site(evidence->space, pmi->value[REG_IP], false) :
					  NULL;

	return site && site->binary->orc;
}

void unskew_stack_by_orc(const struct evidence *evidence, struct stack *stack)
{
	struct regs regs = evidence->sample->pmi;
	u64 ip = regs.value[REG_IP];
	struct answer answer;

	stack_reset(stack);
	stack_push(stack, ip, space_site(evidence->space, ip, false), SOURCE_SAMPLE);
	while (!stack->end) {
		if (!unskew_answer_by_orc(evidence, stack_last(stack)->site, &regs, &answer))
			stack->end = END_NO_CFI;
		else if (answer.kind == ANSWER_NONE)
			stack->end = evidence->sample->kernel_stack.size ? END_STACK_CUT :
									   END_NO_STACK;
		else if (answer.kind != ANSWER_CALLER)
			stack->end = answer.kind == ANSWER_ROOT ? END_ROOT : END_KERNEL_ERROR;
		else if (!answer.site || stack->nr == MAX_KERNEL_FRAMES)
			stack->end = answer.site ? END_TOO_DEEP : END_BAD_FRAME;
		if (stack->end)
			break;
		stack_last(stack)->cfa = answer_sp(&answer);
		stack_push(stack, answer_ip(&answer), answer.site, SOURCE_ORC);
		regs = answer.regs;
	}
}
