// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A stack is exact if it has a proof of its instant, and no doubt. Each step of a walk adds a doubt
 * unless two sources agree on its rule and its call fits, so a stack that nothing has looked at is
 * never exact. Documentation/verdicts.md lists what the proofs still assume.
 */
#include "reconcile/verdict.h"

/* With one of these, not even the call edges are known to fit. */
#define DOUBTS_OF_SPLICE (DOUBT_SPLICED | DOUBT_NO_CODE | DOUBT_SKIPPED_CALLER)
/* Each says why a proof is lacking. */
#define DOUBTS_OF_PROOF                                                             \
	(DOUBT_HIDDEN_WINDOW | DOUBT_NEXT_IP | DOUBT_ONE_REGISTER_SET | DOUBT_IBS | \
	 DOUBT_LBR_REACH | DOUBT_SEVERAL_PLACES)

const char *const unskew_verdict_names[NR_VERDICTS] = {
	[VERDICT_EXACT] = "exact",
	[VERDICT_CHECKED] = "checked",
	[VERDICT_SPLICED] = "spliced",
};

struct judgement unskew_judge(const struct stack *stack)
{
	struct judgement result = { .proof = stack->proof, .doubts = stack->doubts };

	if (!stack->proof && !(stack->doubts & DOUBTS_OF_PROOF))
		result.doubts |= DOUBT_WINDOW;
	/* The leaf is the sample's own IP, whatever the instant of its callers. */
	result.proved = result.doubts ? stack->nr > 1 : stack->nr;
	for (u32 i = 0; i < stack->nr; i++) {
		if (stack->frames[i].doubts)
			result.proved = MIN(result.proved, i);
		result.doubts |= stack->frames[i].doubts;
	}
	if (result.doubts & DOUBTS_OF_SPLICE)
		result.verdict = VERDICT_SPLICED;
	else
		result.verdict = result.doubts ? VERDICT_CHECKED : VERDICT_EXACT;
	result.whole = !result.doubts && stack->end == END_ROOT;
	return result;
}
