// SPDX-License-Identifier: GPL-2.0-or-later
#include "reconcile/empty_window.h"
#include "reconcile/run_on.h"
#include "unwind/by_lbr.h"
#include "unwind/memory.h"

/* An interrupt itself may count as one instruction and one branch. */
#define MAX_IDLE_EVENTS 1
/* These two are generous, because no hardware has been measured. A hypervisor can take long. */
#define MAX_IDLE_CYCLES 10000
#define MAX_IDLE_TSC BIT(30)

/*
 * Whether the counter has run on for longer than it would in an empty window. One that sees the
 * kernel also counts the way into the handler, so it tells nothing.
 */
static bool run_on_contradicts(const struct evidence *evidence)
{
	enum unit unit = unskew_event_unit(evidence->event);

	/* Events of another kind are rarer than cycles. */
	return !evidence->event->kernel &&
	       evidence->sample->run_on > (unit == UNIT_INSTRUCTIONS || unit == UNIT_BRANCHES ?
						   MAX_IDLE_EVENTS :
						   MAX_IDLE_CYCLES);
}

static bool tsc_contradicts(const struct sample *sample)
{
	return sample->pebs_tsc && sample->pmi_tsc &&
	       sample->pmi_tsc - sample->pebs_tsc > MAX_IDLE_TSC;
}

/*
 * In an empty window, the last thing to have run is the sampled instruction, or the branch that is
 * fused to it. Returns whether the newest branch of the PMI's LBR shows otherwise.
 */
static bool lbr_contradicts(const struct evidence *evidence, const struct site *site)
{
	const struct sample *sample = evidence->sample;
	const struct branch *last = sample->lbr.branches;
	u64 next = sample->pmi.value[REG_IP], after = sample->ip + site->insn.length;
	u32 unused = 0;

	if (evidence->event->lbr != LBR_ANY || sample->lbr.at_pebs || !sample->lbr.nr ||
	    !user_took(last))
		return false;
	if (last->to == next)
		return last->from != sample->ip && !(site->insn.fusible && last->from == after) &&
		       next != sample->ip;
	return last->to > sample->ip ||
	       unskew_lbr_run_length(evidence->space, sample->ip, next, &unused) < 0;
}

/* In an empty window, a sampled call has just left its return address at SP. */
static bool stack_contradicts(const struct sample *sample, const struct site *site)
{
	u64 sp = sample->pmi.value[REG_SP], word;

	return insn_is_call(&site->insn) && !stack_copy_read(&sample->user_stack, sp, &word) &&
	       word != sample->ip + site->insn.length;
}

static const char *contradiction(const struct evidence *evidence)
{
	const struct sample *sample = evidence->sample;
	const struct site *site = sampled_site(evidence);

	if (run_on_contradicts(evidence))
		return "the counter's run-on";
	if (tsc_contradicts(sample))
		return "the TSC";
	if (!(sample->flags & SAMPLE_EVENTING_IP) || is_kernel_address(sample->ip) || !site ||
	    site->insn.kind == INSN_UNKNOWN)
		return NULL;
	if (lbr_contradicts(evidence, site))
		return "the LBR";
	return stack_contradicts(sample, site) ? "the stack" : NULL;
}

void unskew_find_hidden_window(struct evidence *evidence)
{
	const char *witness = NULL;

	if (is_precise(evidence) && (evidence->sample->flags & SAMPLE_WINDOW_EMPTY))
		witness = contradiction(evidence);
	evidence->hidden_window = witness;
	if (witness)
		evidence_note(evidence, "both register sets agree, but %s shows a window", witness);
}
