/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Scores finished stacks against the truth. */
#ifndef UNSKEW_CHECK_SCORE_H
#define UNSKEW_CHECK_SCORE_H

#include "check/truth.h"
#include "decode/decoder.h"
#include "x86/insn_class.h"

enum grade {
	GRADE_RIGHT, /* every address, down to the root */
	GRADE_SHORT, /* a true prefix that does not claim the root */
	GRADE_WRONG,
	NR_GRADES,
};

enum {
	SCORED_PERF = NR_METHODS,
	NR_SCORED,
};

extern const char *const unskew_grade_names[NR_GRADES];

struct method_score {
	bool applies;
	u64 grades[NR_GRADES];
	u64 exact; /* and right */
	u64 exact_wrong;
	u64 by_function[NR_GRADES];
	u64 wrong_unspliced; /* by function */
	u64 not_right_on[NR_INSN_CLASSES]; /* by the sampled instruction */
};

struct score {
	struct truth *truth;
	GHashTable *perf_script; /* may be NULL */
	u64 samples;
	u64 unmatched;
	u64 wrong_registers;
	u64 partial;
	u64 in_perf_script;
	struct method_score methods[NR_SCORED];
	struct stack expected; /* of the last sample; no frames if it was unmatched */
	char *wrong_register; /* of the last sample */
	struct stack scratch;
};

/* Scores the decoder's sample by every method, and returns the grade of its chosen one. */
enum grade unskew_score_sample(struct score *score, struct decoder *decoder);
void unskew_score_clear(struct score *score);

#endif
