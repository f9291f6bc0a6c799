// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Crosses a window by an LBR that the PMI has stopped. It freezes when the interrupt is raised, and
 * the CPU may take more branches before the interrupt lands.
 */
#include "reconcile/instant.h"
#include "reconcile/window.h"
#include "unwind/by_lbr.h"

/* A signal or a switch of tasks looks the same as an early freeze, but is rarer than this. */
#define LBRS_PER_ACCIDENT 100

static bool runs_straight(const struct evidence *evidence, u64 start, u64 end)
{
	return unskew_lbr_run_length(evidence->space, start, end, &(u32){ 0 }) >= 0;
}

/*
 * Whether this CPU's LBR is seen to freeze before the PMI lands, with this sample counted in.
 * Missing branches can lead back to the same straight run under other callers, and then nothing in
 * that one sample shows them. So all samples so far are asked.
 */
static bool freezes_early(struct reconciler *reconciler)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct sample *sample = evidence->sample;
	struct experience *experience = &reconciler->experience;
	const struct branch *last = sample->lbr.branches;
	const struct site *site = sample->lbr.nr && user_took(last) ?
					  space_site(evidence->space, last->to, false) :
					  NULL;

	if (site && site_has_code(site) && !(sample->flags & SAMPLE_PMI_IN_KERNEL)) {
		experience->lbrs++;
		experience->early_lbrs +=
			!runs_straight(evidence, last->to, sample->pmi.value[REG_IP]);
	}
	return experience->early_lbrs * LBRS_PER_ACCIDENT > experience->lbrs;
}

/* Whether @branch can be the last one before the PEBS record. */
static bool leads_to_next_ip(const struct evidence *evidence, const struct branch *branch)
{
	const struct sample *sample = evidence->sample;
	u64 next = sample->pebs.value[REG_IP];

	if (branch->to == next && (sample->flags & SAMPLE_EVENTING_IP))
		return runs_straight(evidence, sample->ip, branch->from);
	return runs_straight(evidence, branch->to, next);
}

/* The branches before a place where the event can have happened are as good as a PEBS record's. */
static bool by_older_branches(struct reconciler *reconciler, struct stack *stack)
{
	const struct evidence *real = reconciler->evidence;
	const struct lbr *lbr = &real->sample->lbr;
	struct sample sample = *real->sample;
	u64 next = sample.pebs.value[REG_IP], end = next;
	struct evidence assumed = *real;
	bool found = false;

	assumed.sample = &sample;
	assumed.notes = NULL;
	reconciler->evidence = &assumed;
	for (u32 i = 0; i < lbr->nr && !found; i++) {
		const struct branch *branch = &lbr->branches[i];

		if (!user_took(branch))
			continue;
		sample.lbr = (struct lbr){ .branches = branch, .nr = lbr->nr - i, .at_pebs = true };
		found = next <= end && leads_to_next_ip(real, branch) &&
			unskew_window_by_calls(reconciler, stack);
		end = branch->from;
	}
	reconciler->evidence = real;
	if (found) {
		evidence_note(real, "the LBR stops short of the PMI, but has the event's calls");
		stack->proof = PROOF_NONE;
		stack->doubts |= DOUBT_LBR_REACH;
	}
	return found;
}

bool unskew_window_by_late_lbr(struct reconciler *reconciler, struct stack *stack)
{
	const struct sample *sample = reconciler->evidence->sample;
	struct branch_record record = {
		.branches = sample->lbr.branches,
		.nr = sample->lbr.nr,
		.may_stop_early = freezes_early(reconciler),
	};

	unskew_user_stack_at_pmi(reconciler, &reconciler->scratch.pmi);
	return unskew_window_by_branches(reconciler, &record, stack) ||
	       (record.may_stop_early && regs_has(&sample->pebs, REG_IP) &&
		by_older_branches(reconciler, stack));
}
