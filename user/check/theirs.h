/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Scores an outside unwinder's stacks against the best ones. */
#ifndef UNSKEW_CHECK_THEIRS_H
#define UNSKEW_CHECK_THEIRS_H

#include "check/findings.h"
#include "check/score.h"

struct theirs {
	GHashTable *stacks;
	u64 grades[NR_GRADES];
	u64 unproved; /* of those, graded against a stack that is only checked, or ends early */
	u64 unplaced; /* wrong in code that is not mapped, where no finding can be */
	u64 unjudged; /* the best stack is spliced */
	u64 missing; /* samples without a line */
	struct stack at_pmi;
};

struct theirs *unskew_theirs_read(const char *path, GError **error);
void unskew_theirs_free(struct theirs *theirs);
void unskew_theirs_sample(struct theirs *theirs, struct decoder *decoder,
			  struct findings *findings);
u64 unskew_theirs_judged(const struct theirs *theirs);
/* The lines that no sample has claimed so far. */
u64 unskew_theirs_unmatched(const struct theirs *theirs);

#endif
