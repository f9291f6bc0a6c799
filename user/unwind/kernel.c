// SPDX-License-Identifier: GPL-2.0-or-later
/* Holds the walks that the kernel made of its own stack against its running code. */
#include "reconcile/instant.h"
#include "unwind/by_chain.h"
#include "unwind/memory.h"

static bool is_named(const struct function *function, const char *prefix)
{
	return function && function->symbol && g_str_has_prefix(function->symbol, prefix);
}

/* A new task's stack is made up to return to this. */
static bool starts_task(const struct site *site)
{
	return is_named(unskew_function_starting_at(site->binary, site->vaddr), "ret_from_fork");
}

/* The code that started the kernel has been freed, and overwritten with int3. */
static bool is_freed(const struct site *site)
{
	return unskew_insn_at(site->binary, site->vaddr - 1).kind == INSN_TRAP &&
	       unskew_insn_at(site->binary, site->vaddr - 2).kind == INSN_TRAP;
}

/* The call edges are the kernel unwinder's independent witness. */
static void check_kernel_edges(struct evidence *evidence, struct stack *stack)
{
	for (u32 i = 1; i < stack->nr; i++) {
		struct site *site = stack->frames[i].site;

		if (site && (!site->is_return || starts_task(site)))
			continue;
		if (site &&
		    (!site_has_code(site) || (!insn_is_call(&site->insn) && is_freed(site)))) {
			if (is_precise(evidence) && !unskew_window_is_empty(evidence))
				stack_lower_verdict(stack, VERDICT_SPLICED);
			continue;
		}
		if (!site || !unskew_flow_fit(evidence->space, site,
					      frame_function(&stack->frames[i - 1]))) {
			evidence_note(evidence, "the kernel's frame %u follows no call that fits",
				      i);
			stack->nr = i;
			stack->end = END_BAD_FRAME;
		}
	}
}

/* At a retpoline's return, the word at SP is where it jumps to, which the unwinder takes for a caller. */
static void drop_retpoline_targets(struct stack *stack)
{
	for (u32 i = 0; i + 2 < stack->nr; i++) {
		const struct site *site = stack->frames[i].site, *next = stack->frames[i + 1].site;

		if (!site || !next || site->is_return || site->insn.kind != INSN_RETURN ||
		    !strstr(site_symbol(site) ?: "", "__x86_indirect_"))
			continue;
		if (site_starts_function(next)) {
			unskew_stack_remove(stack, i + 1);
			stack_lower_verdict(stack, VERDICT_CHECKED);
		}
	}
}

static void drop_guesses(const struct chain *chain, struct stack *stack)
{
	for (u32 i = 0; i < chain->nr; i++) {
		if (chain->links[i].flags & LINK_GUESSED) {
			stack->nr = 1 + i;
			stack->end = END_KERNEL_ERROR;
			return;
		}
	}
}

/*
 * While these save the registers, their unwind data leads straight to the interrupted code. The
 * entry stub that called them is at SP, or above one push, or for a while in SI.
 */
static void restore_entry_stub(struct evidence *evidence, const struct regs *regs,
			       struct stack *stack)
{
	const struct function *leaf = frame_function(&stack->frames[0]);
	u64 words[] = { 0, 0, regs->value[REG_SI] };

	if ((!is_named(leaf, "error_entry") && !is_named(leaf, "paranoid_entry")) ||
	    (stack->nr > 1 && stack->frames[1].site && stack->frames[1].site->is_return))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		struct frame stub = { .source = SOURCE_CODE };

		if (i < 2)
			stack_copy_read(&evidence->sample->kernel_stack,
					regs->value[REG_SP] + 8 * i, &words[i]);
		stub.ip = words[i];
		stub.site = is_kernel_address(stub.ip) ?
				    space_site(evidence->space, stub.ip, true) :
				    NULL;
		if (is_named(frame_function(&stub), "asm_")) {
			unskew_stack_insert(stack, 1, stub);
			stack_lower_verdict(stack, VERDICT_CHECKED);
			return;
		}
	}
	stack->nr = 1;
	stack->end = END_UNKNOWN_CALLER;
}

/* With SP already on an interrupt's stack and BP not yet, the unwinder ends as if at the root. */
static void doubt_early_root(const struct chain *chain, struct stack *stack)
{
	const struct function *last = frame_function(stack_last(stack));

	if (!chain->nr && stack->end == END_ROOT && !is_named(last, "entry_") &&
	    !is_named(last, "asm_") && !is_named(last, "ret_from_fork_asm"))
		stack->end = END_KERNEL_ERROR;
}

void unskew_kernel_frames(struct evidence *evidence, const struct regs *regs, enum chain_kind kind,
			  struct stack *stack)
{
	const struct chain *chain = &evidence->sample->chains[kind];
	u64 ip = regs->value[REG_IP];

	stack_push(stack, ip, space_site(evidence->space, ip, false), SOURCE_SAMPLE);
	unskew_kernel_callers(chain, kind == CHAIN_KERNEL_FP ? SOURCE_FP : SOURCE_KERNEL,
			      evidence->space, stack);
	if (kind == CHAIN_KERNEL_FP && chain->stop == CHAIN_ROOT)
		stack->end = END_ROOT;
	drop_guesses(chain, stack);
	if (kind == CHAIN_KERNEL_FP || (evidence->sample->flags & SAMPLE_KERNEL_BY_FP)) {
		unskew_kernel_restore_callers(evidence, regs->value[REG_SP], stack);
		doubt_early_root(chain, stack);
	}
	drop_retpoline_targets(stack);
	check_kernel_edges(evidence, stack);
	/* perf's file shows neither which unwinder ran, nor that it was stopped in entry code. */
	if (evidence->sample->flags & SAMPLE_FROM_PERF)
		stack_lower_verdict(stack, VERDICT_CHECKED);
	else
		restore_entry_stub(evidence, regs, stack);
}
