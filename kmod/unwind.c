// SPDX-License-Identifier: GPL-2.0-only
#include <linux/kasan.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>
#include <asm/cpu_entry_area.h>
#include <asm/text-patching.h>

#include "chain.h"
#include "compat.h"
#include "regs.h"
#include "unwind.h"

/*
 * A retpoline thunk calls into itself. So the word at SP may be an address within THUNK_SIZE of the
 * IP, and the real return address is then the next word.
 */
#define THUNK_SIZE 32
#define THUNK_WORDS 2

/*
 * At one instruction of each interrupt stub, the ORC data points at other saved registers than the
 * interrupt's frame, and the unwinder takes what it finds there for one.
 */
static bool is_real_entry(struct pt_regs *entry)
{
	const void *area = get_cpu_entry_area(smp_processor_id());

	if (!user_mode(entry))
		return (u16)entry->cs == __KERNEL_CS || cpu_feature_enabled(X86_FEATURE_XENPV);
	return entry == task_pt_regs(current) ||
	       (size_t)((void *)entry - area) < sizeof(struct cpu_entry_area);
}

static enum unskew_stop follow(struct unskew_output *out, struct unskew_chain *chain,
			       struct unwind_state *state)
{
	for (; !unwind_done(state); unwind_next_frame(state)) {
		struct pt_regs *entry = unwind_get_entry_regs(state, NULL);
		u32 flags = entry ? UNSKEW_LINK_INTERRUPTED : 0;
		unsigned long ip;

		if (entry && !is_real_entry(entry))
			return UNSKEW_STOP_UNWINDER_ERROR;
		if (entry && user_mode(entry))
			break;
		ip = unwind_get_return_address(state);
		if (!ip)
			return UNSKEW_STOP_NOT_CODE;
		if (unwind_error(state))
			flags |= UNSKEW_LINK_GUESSED;
		if (!unskew_chain_add(out, chain, ip, unskew_unwind_sp(state), flags))
			return UNSKEW_STOP_FULL;
	}
	return unwind_error(state) ? UNSKEW_STOP_UNWINDER_ERROR : UNSKEW_STOP_ROOT;
}

/*
 * get_stack_info() is not exported, but the unwinder keeps its answer. At IP 0 it takes one step
 * without any unwind data, and so stays on the stack that it starts from.
 */
struct unskew_range unskew_unwind_find_stack(unsigned long sp, unsigned long *outer_sp)
{
	struct pt_regs regs = { .cs = __KERNEL_CS, .sp = sp - sizeof(long), .bp = sp };
	struct unskew_range stack = unskew_stack_of_task();
	struct unwind_state state;

	*outer_sp = 0;
	if (unskew_range_holds(stack, sp, 0))
		return stack;
	unwind_start(&state, current, &regs, NULL);
	stack.start = (unsigned long)state.stack_info.begin;
	stack.end = (unsigned long)state.stack_info.end;
	if (!unskew_range_holds(stack, sp, 0))
		return (struct unskew_range){};
	*outer_sp = (unsigned long)state.stack_info.next_sp;
	return stack;
}

void unskew_unwind_from_pmi(struct unskew_output *out, struct unskew_chain *chain,
			    struct pt_regs *regs)
{
	struct unwind_state state;

	unwind_start(&state, current, regs, NULL);
	chain->stop = follow(out, chain, &state);
}

void unskew_unwind_from_pebs(struct unskew_output *out, struct unskew_chain *chain,
			     const struct unskew_regs *pebs)
{
	struct pt_regs regs = { .cs = __KERNEL_CS, .ss = __KERNEL_DS };
	struct unwind_state state;

	for (int reg = 0; reg < UNSKEW_NR_REGS; reg++)
		*unskew_reg_slot(&regs, reg) = pebs->value[reg];
	/* Frames that have since returned may lie under newer ones' red zones. */
	kasan_disable_current();
	unwind_start(&state, current, &regs, NULL);
	chain->stop = follow(out, chain, &state);
	kasan_enable_current();
}

static bool is_near(unsigned long a, unsigned long b)
{
	return a - b + THUNK_SIZE <= 2 * THUNK_SIZE;
}

static bool got_nowhere(const struct unskew_output *out, const struct unskew_chain *chain,
			unsigned long ip)
{
	const struct unskew_link *first = (void *)out->record + chain->links.offset;

	if (!chain->links.nr)
		return chain->stop != UNSKEW_STOP_ROOT;
	return first->flags & UNSKEW_LINK_GUESSED || is_near(first->ip, ip);
}

static bool follows_direct_call(unsigned long address)
{
	u8 opcode;

	return unskew_unwind_is_code(address) &&
	       !get_kernel_nofault(opcode, (u8 *)address - CALL_INSN_SIZE) &&
	       opcode == CALL_INSN_OPCODE;
}

void unskew_unwind_resume(struct unskew_output *out, struct unskew_chain *chain,
			  const struct unskew_chain *failed, const struct pt_regs *regs,
			  struct unskew_range stack)
{
	struct unwind_state state;
	struct pt_regs caller;
	unsigned long word;

	if (out->overflowed || !got_nowhere(out, failed, regs->ip))
		return;
	caller = *regs;
	for (int i = 0; i < THUNK_WORDS; i++) {
		if (!unskew_range_holds(stack, caller.sp, sizeof(word)) ||
		    get_kernel_nofault(word, (unsigned long *)caller.sp))
			return;
		caller.sp += sizeof(word);
		if (is_near(word, regs->ip) || !follows_direct_call(word))
			continue;

		/* Inside the call, which may be the last instruction of its function. */
		caller.ip = word - 1;
		unskew_chain_add(out, chain, word, caller.sp, 0);
		unwind_start(&state, current, &caller, NULL);
		chain->stop = follow(out, chain, &state);
		return;
	}
}

/* This is the only exported way to __kernel_text_address(). */
bool unskew_unwind_is_code(unsigned long address)
{
	struct unwind_state state = { .stack_info.type = STACK_TYPE_TASK, .ip = address };

	return unwind_get_return_address(&state);
}
