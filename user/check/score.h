/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Scores finished stacks against the truth. */
#ifndef UNSKEW_CHECK_SCORE_H
#define UNSKEW_CHECK_SCORE_H

#include "check/theirs.h"
#include "check/truth.h"
#include "x86/insn_class.h"

/* A score has a row for each method, for these, and for each outside unwinder. */
enum {
	ROW_SYNTHESIZED = NR_METHODS,
	ROW_PERF,
	ROW_BEST_KERNEL, /* the kernel frames of the best stack */
	ROW_FIRST_THEIRS,
};

struct grade_counts {
	u64 samples;
	u64 grades[NR_GRADES];
	u64 exact; /* and right */
	u64 exact_wrong;
	u64 frames; /* of the true stacks */
	u64 frames_right; /* from the leaf up to the first fault */
};

/* These two hold nothing but counts, so that they can be added word by word. */
struct row_counts {
	struct grade_counts whole; /* by how much of the stack the truth has */
	struct grade_counts partial;
	u64 by_function[NR_GRADES];
	u64 wrong_unspliced; /* by function */
	u64 not_right_on[NR_INSN_CLASSES]; /* by the sampled instruction */
};

struct sample_counts {
	u64 samples;
	u64 unmatched;
	u64 beyond_cut; /* of those, the ones behind the end of a truth that was cut */
	u64 wrong_registers;
	u64 partial;
};

struct row {
	const char *name;
	bool applies;
	struct row_counts counts;
	struct findings misses; /* only if its @points are set. They point into the decoder */
};

struct score {
	struct sample_counts counts;
	u32 nr_rows;
	struct row rows[];
};

/* What a capture is scored against, and with. Each of the first three may be NULL. */
struct scorer {
	struct truth *truth;
	GHashTable *trace_truth;
	GHashTable *perf_script;
	GPtrArray *theirs; /* of struct theirs */
	GPtrArray *their_names;
	bool truth_cut;
	bool trace_truth_cut;
	/* Of the last sample. */
	bool matched;
	struct stack expected; /* at the chosen method's instant; no frames if that is not known */
	char *wrong_register;
	struct stack reference;
	struct stack scratch;
};

/* It gathers the misses of @chosen, which may be NR_METHODS for none, and of outside unwinders. */
struct score *unskew_score_new(const struct scorer *scorer, enum method chosen);
void unskew_score_free(struct score *score);
/* Scores the decoder's sample by every method, and returns the grade of its chosen one. */
enum grade unskew_score_sample(struct score *score, struct scorer *scorer, struct decoder *decoder);
/* Adds a capture's @score to @sum, less the rows that do not apply to that capture. */
void unskew_score_add(struct score *sum, const struct score *score);
/* Whether a wrong stack was called exact, or a sample was not as the truth has it. */
bool unskew_score_breaks_promise(const struct score *score);
struct grade_counts unskew_row_total(const struct row *row);
void unskew_scorer_clear(struct scorer *scorer);

#endif
