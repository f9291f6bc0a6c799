// SPDX-License-Identifier: GPL-2.0-or-later
#include "compare/distance.h"
#include "reconcile/step_back.h"

#define MAX_INSN_LENGTH 15

const struct term unskew_measures[NR_MEASURES] = {
	[MEASURE_INSTRUCTIONS] = { "instructions", "Instructions from the PEBS record to the PMI" },
	[MEASURE_BYTES] = { "bytes", "Bytes between the sample's IP and the PMI's" },
	[MEASURE_TICKS] = { "tsc", "TSC ticks from the PEBS record to the handler" },
	[MEASURE_RUN_ON] = { "events", "Events counted from the overflow to the handler" },
};

const struct term unskew_traits[NR_TRAITS] = {
	[TRAIT_EMPTY_WINDOW] = { "empty_window", "follows an empty window" },
	[TRAIT_OTHER_IP] = { "other_ip", "is at another IP" },
	[TRAIT_NEAR] = { "within_15_bytes", "is 1 to 15 bytes later" },
	[TRAIT_SUCCESSOR] = { "successor", "is at the direct successor" },
	[TRAIT_FUSED] = { "after_fused_pair", "is after a fused pair" },
	[TRAIT_INDIRECT] = { "past_indirect", "is past a return or indirect branch" },
	[TRAIT_FURTHER] = { "further", "is anywhere further" },
	[TRAIT_OTHER_FUNCTION] = { "other_function", "is in another function" },
	[TRAIT_OTHER_RULE] = { "other_cfa_rule", "is in the same, under another CFA" },
	[TRAIT_OTHER_SP] = { "other_sp", "has another SP" },
	[TRAIT_CROSSES_KERNEL] = { "crosses_kernel", "is across the kernel boundary" },
};

/*
 * Where the PMI struck, or 0 if that is unknown. Since Linux 4.18, the callchain of a precise
 * sample in a perf.data starts there.
 */
static u64 pmi_ip(const struct sample *sample, const struct capture_info *info)
{
	/*
	 * Without user callchains, perf shows only the PMIs that land in the kernel. To count just
	 * those would bias every share.
	 */
	if ((sample->flags & SAMPLE_FROM_PERF) && !is_kernel_address(sample->ip) &&
	    !sample->chains[CHAIN_USER_FP].stop)
		return 0;
	if (regs_has(&sample->pmi, REG_IP))
		return sample->pmi.value[REG_IP];
	if ((sample->flags & SAMPLE_FROM_PERF) && info->kernel_release &&
	    strverscmp(info->kernel_release, "4.18") >= 0 &&
	    (sample->chains[CHAIN_USER_FP].stop || sample->chains[CHAIN_KERNEL_PMI].stop))
		return sample->ip;
	return 0;
}

/*
 * Says how the PMI's IP lies to the sampled instruction. At precise 1 the sample's IP is already
 * that of the next one, so a PMI at the same address has no trait, and gives NR_TRAITS.
 */
static enum trait place_of(const struct evidence *evidence, const struct site *site, u64 pmi)
{
	const struct sample *sample = evidence->sample;
	const struct insn *insn = &site->insn;

	if (!(sample->flags & SAMPLE_EVENTING_IP))
		return pmi == sample->ip ? NR_TRAITS : TRAIT_FURTHER;
	if (!unskew_can_follow(evidence, pmi))
		return TRAIT_FURTHER;
	switch (insn->kind) {
	case INSN_PLAIN:
		return pmi == sample->ip + insn->length || insn->repeats ? TRAIT_SUCCESSOR :
									   TRAIT_FUSED;
	case INSN_BRANCH:
	case INSN_JUMP:
	case INSN_CALL:
	case INSN_SYSCALL:
		return TRAIT_SUCCESSOR;
	default:
		return TRAIT_INDIRECT;
	}
}

static bool same_cfa(const struct rule *a, const struct rule *b)
{
	return a == b || (a && b && location_is(&a->cfa, b->cfa.base, b->cfa.offset));
}

static void add_places(const struct evidence *evidence, u64 pmi, struct ratio *traits)
{
	struct site *from = space_site(evidence->space, evidence->sample->ip, false);
	struct site *to = space_site(evidence->space, pmi, false);

	if (!from)
		return;
	if (from->function)
		ratio_add(&traits[TRAIT_OTHER_FUNCTION], !to || to->function != from->function);
	if (from->insn.kind == INSN_UNKNOWN)
		return;
	for (enum trait trait = TRAIT_SUCCESSOR; trait <= TRAIT_FURTHER; trait++)
		ratio_add(&traits[trait], trait == place_of(evidence, from, pmi));
	if (unskew_site_examine(from)->cfi)
		ratio_add(&traits[TRAIT_OTHER_RULE],
			  to && to->function == from->function &&
				  !same_cfa(from->cfi, unskew_site_examine(to)->cfi));
}

void unskew_distance_add(const struct reconciler *reconciler, const struct capture_info *info,
			 struct histogram histograms[NR_MEASURES], struct ratio traits[NR_TRAITS])
{
	const struct evidence *evidence = reconciler->evidence;
	const struct sample *sample = evidence->sample;
	u64 pmi = pmi_ip(sample, info);
	bool crosses = is_kernel_address(sample->ip) !=
		       (is_kernel_address(pmi) || (sample->flags & SAMPLE_PMI_IN_KERNEL));

	if (sample->run_on)
		histogram_add(&histograms[MEASURE_RUN_ON], sample->run_on);
	if (!is_precise(evidence) || evidence->foreign)
		return;
	if (reconciler->window >= 0)
		histogram_add(&histograms[MEASURE_INSTRUCTIONS], reconciler->window);
	if (sample->pebs_tsc && sample->pmi_tsc >= sample->pebs_tsc)
		histogram_add(&histograms[MEASURE_TICKS], sample->pmi_tsc - sample->pebs_tsc);
	if (regs_has(&sample->pebs, REG_SP) && regs_has(&sample->pmi, REG_SP)) {
		ratio_add(&traits[TRAIT_EMPTY_WINDOW], sample->flags & SAMPLE_WINDOW_EMPTY);
		ratio_add(&traits[TRAIT_OTHER_SP],
			  sample->pebs.value[REG_SP] != sample->pmi.value[REG_SP]);
	}
	if (!pmi)
		return;
	ratio_add(&traits[TRAIT_OTHER_IP], pmi != sample->ip);
	ratio_add(&traits[TRAIT_NEAR], pmi - sample->ip - 1 < MAX_INSN_LENGTH);
	ratio_add(&traits[TRAIT_CROSSES_KERNEL], crosses);
	if (is_kernel_address(pmi) != is_kernel_address(sample->ip))
		return;
	histogram_add(&histograms[MEASURE_BYTES], MAX(pmi, sample->ip) - MIN(pmi, sample->ip));
	add_places(evidence, pmi, traits);
}
