// SPDX-License-Identifier: GPL-2.0-or-later
#include "check/audit.h"
#include "unwind/by_rule.h"
#include "x86/code_rule.h"

void unskew_audit_init(struct audit *audit, struct decoder *decoder, struct findings *findings)
{
	*audit = (struct audit){
		.findings = findings,
		.decoder = decoder,
		.code_rules = g_hash_table_new(NULL, NULL),
	};
}

void unskew_audit_clear(struct audit *audit)
{
	g_hash_table_unref(audit->code_rules);
	unskew_stack_clear(&audit->lbr);
}

const struct rule *unskew_audit_code_rule(struct audit *audit, const struct site *site)
{
	struct site bare = *site;
	void *known;

	if (g_hash_table_lookup_extended(audit->code_rules, site, NULL, &known))
		return known;
	bare.cfi = NULL;
	bare.code = NULL;
	unskew_code_rule_examine(&bare);
	if (bare.code && !rule_is_ordinary(bare.code))
		bare.code = NULL;
	g_hash_table_insert(audit->code_rules, (void *)site, (void *)bare.code);
	return bare.code;
}

struct claim unskew_audit_apply(const struct audit *audit, enum frame_source witness,
				const struct rule *rule, const struct regs *regs,
				struct regs *caller)
{
	const struct evidence *evidence = &audit->decoder->evidence;
	const struct sample *sample = evidence->sample;
	struct claim claim = { .witness = unskew_source_names[witness], .rule = rule };
	bool kernel = is_kernel_address(regs->value[REG_IP]);

	caller->valid = 0;
	if (rule)
		unskew_cfi_step(rule, regs, kernel ? &sample->kernel_stack : &sample->user_stack,
				BELOW_SP_INTACT, caller);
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
	if (!claim->site)
		return FIT_NO;
	if (!claim->site->is_return || !site_has_code(claim->site))
		return FIT_INDIRECT;
	return unskew_flow_fit(audit->decoder->evidence.space, claim->site, callee->function);
}

void unskew_audit_report(struct audit *audit, struct site *site, const struct fault *fault)
{
	unskew_findings_add(audit->findings, audit->decoder->totals.samples, site, fault);
}

void unskew_audit_sample(struct audit *audit)
{
	const struct evidence *evidence = &audit->decoder->evidence;

	if (evidence->foreign || (audit->decoder->record->sample.flags & SAMPLE_SYNTHESIZED))
		return;
	unskew_audit_kernel(audit);
	if (!(evidence->sample->flags & (SAMPLE_32BIT | SAMPLE_USER_REGS_UNSURE)))
		unskew_audit_user(audit);
}
