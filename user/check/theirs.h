/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads an outside unwinder's stacks, and scores them against the best ones. */
#ifndef UNSKEW_CHECK_THEIRS_H
#define UNSKEW_CHECK_THEIRS_H

#include "check/grade.h"
#include "decode/decoder.h"

struct theirs {
	GHashTable *stacks;
	bool by_number; /* a line names its sample so, which fits only one capture */
	u64 grades[NR_GRADES];
	u64 unproved; /* of those, graded against a stack that is only checked, or ends early */
	u64 unplaced; /* wrong in code that is not mapped, where no finding can be */
	u64 unjudged; /* the best stack is spliced */
	u64 missing; /* samples without a line */
	struct stack at_pmi;
	struct stack taken;
};

struct theirs *unskew_theirs_read(const char *path, GError **error);
void unskew_theirs_free(struct theirs *theirs);
/* Moves the line for the decoder's sample to @theirs->taken. Returns false if there is none. */
bool unskew_theirs_take(struct theirs *theirs, const struct decoder *decoder, bool *at_pmi);
/* Grades their stack of the decoder's sample against ours, and adds a wrong one to @findings. */
void unskew_theirs_sample(struct theirs *theirs, struct decoder *decoder,
			  struct findings *findings);
u64 unskew_theirs_judged(const struct theirs *theirs);
/* The lines that no sample has claimed so far. */
u64 unskew_theirs_unmatched(const struct theirs *theirs);

#endif
