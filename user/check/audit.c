// SPDX-License-Identifier: GPL-2.0-or-later
#include "check/audit.h"

void unskew_audit_init(struct audit *audit, struct decoder *decoder, struct findings *findings)
{
	*audit = (struct audit){
		.findings = findings,
		.decoder = decoder,
		.sides = ALL_SIDES,
	};
}

void unskew_audit_clear(struct audit *audit)
{
	unskew_stack_clear(&audit->lbr);
	g_clear_pointer(&audit->kernel_steps, g_array_unref);
}

struct claim unskew_audit_apply(const struct audit *audit, enum frame_source witness,
				const struct rule *rule, const struct regs *regs,
				struct regs *caller)
{
	const struct evidence *evidence = &audit->decoder->evidence;
	const struct sample *sample = evidence->sample;
	struct claim claim = { .witness = unskew_source_names[witness], .rule = rule };
	bool kernel = is_kernel_address(regs->value[REG_IP]);
	struct footing at = { .regs = *regs,
			      .copy = kernel ? &sample->kernel_stack : &sample->user_stack };
	struct step step = { 0 };

	if (rule && !rule->root)
		unskew_step_by_rule(rule, &at, &step);
	*caller = step.caller;
	if (regs_has(caller, REG_SP))
		claim.depth = caller->value[REG_SP] - regs->value[REG_SP];
	if (rule && regs_has(caller, REG_IP)) {
		claim.ip = caller->value[REG_IP];
		if (is_kernel_address(claim.ip) == kernel)
			claim.site = space_site(evidence->space, claim.ip, !rule->signal);
	}
	return claim;
}

enum fit unskew_audit_fit(const struct audit *audit, const struct claim *claim,
			  const struct site *callee)
{
	return unskew_edge_fit(audit->decoder->evidence.space, claim->site, callee->function);
}

void unskew_audit_report(struct audit *audit, struct site *site, const struct fault *fault)
{
	audit->kernel_stops |= fault && fault->kind == FAULT_KERNEL_STOPS;
	unskew_findings_add(audit->findings, audit->decoder->number, site, fault);
}

/*
 * This and the next return whether the sample is blind on their side, for lack of a stack copy.
 * Then a caller is seen to be wrong only if its call cannot lead to its callee.
 */
static bool audit_kernel_side(struct audit *audit)
{
	const struct sample *sample = audit->decoder->evidence.sample;
	const struct chain *chain = &sample->chains[CHAIN_KERNEL_PMI];
	const struct stack_copy *copy = &sample->kernel_stack;
	struct findings *findings = audit->findings;

	/*
	 * A sample from before an entry has found its stack has no copy in any capture. So the
	 * capture counts as blind only until one sample has had a copy.
	 */
	audit->copies_kernel_stacks |= stack_copy_covers(copy, sample->pmi.value[REG_SP]);
	findings->blind = chain->stop && !(sample->flags & SAMPLE_FROM_PERF) &&
			  !audit->copies_kernel_stacks && !audit->decoder->reconciler.kernel_trace;
	audit->kernel_stops = false;
	unskew_audit_kernel(audit);
	unskew_early_ends_add_chain(&findings->ends[SIDE_KERNEL], chain, audit->kernel_stops);
	return findings->blind;
}

static bool audit_user_side(struct audit *audit)
{
	const struct evidence *evidence = &audit->decoder->evidence;

	audit->findings->blind = !evidence->sample->user_stack.size;
	if (evidence->sample->flags & (SAMPLE_32BIT | SAMPLE_USER_REGS_UNSURE))
		return false;
	unskew_audit_user(audit);
	unskew_audit_callchain(audit);
	unskew_early_ends_add_stack(&audit->findings->ends[SIDE_USER], &audit->decoder->stack);
	return audit->findings->blind && is_user_address(evidence->sample->ip);
}

void unskew_audit_sample(struct audit *audit)
{
	bool blind = false;

	if (audit->decoder->evidence.foreign ||
	    (audit->decoder->record->sample.flags & SAMPLE_SYNTHESIZED))
		return;
	if (audit->sides & BIT(SIDE_KERNEL))
		blind |= audit_kernel_side(audit);
	if (audit->sides & BIT(SIDE_USER))
		blind |= audit_user_side(audit);
	audit->findings->samples_blind += blind;
}
