/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The one place where a stack's proof and doubts become a verdict. */
#ifndef UNSKEW_RECONCILE_VERDICT_H
#define UNSKEW_RECONCILE_VERDICT_H

#include "unwind/stack.h"

/* From the best to the worst. */
enum verdict {
	VERDICT_EXACT,
	VERDICT_CHECKED,
	VERDICT_SPLICED,
	VERDICT_NONE, /* one witness's view, which nothing has judged */
	NR_VERDICTS,
};

struct judgement {
	enum verdict verdict;
	enum proof proof;
	u32 doubts; /* none if and only if the stack is exact */
	bool whole; /* exact, and down to the root: the share that reports lead with */
	u32 proved; /* frames, from the leaf; all if and only if the stack is exact */
};

extern const char *const unskew_verdict_names[NR_VERDICTS];

/*
 * A stack is exact if and only if it has a proof, and neither it nor any of its frames has a doubt.
 * It is spliced if a doubt leaves it open whether even its call edges fit, and else checked.
 * Nothing but @stack bears on the answer.
 */
struct judgement unskew_judge(const struct stack *stack);

#endif
