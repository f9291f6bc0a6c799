/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Holds one stack against a better one, and names the instruction at which it goes astray. */
#ifndef UNSKEW_CHECK_GRADE_H
#define UNSKEW_CHECK_GRADE_H

#include "check/findings.h"

enum grade {
	GRADE_RIGHT, /* every address, down to the root */
	GRADE_SHORT, /* a true prefix that does not claim the root */
	GRADE_WRONG,
	NR_GRADES,
};

extern const char *const unskew_grade_names[NR_GRADES];

struct grading {
	const struct stack *stack;
	/* Unless this one ends at the root, it says nothing of the frames beyond its end. */
	const struct stack *reference;
	const char *witness; /* the names of the two; the second is NULL for each frame's source */
	const char *referee;
	/* Set by unskew_grade(). */
	u32 common; /* frames that agree, from the leaf on */
	enum grade grade;
};

/*
 * Compares the two stacks from the leaf on, sets @common and @grade, and returns the grade. With
 * @by_function, another address in the same function agrees.
 */
enum grade unskew_grade(struct grading *grading, bool by_function);
/*
 * Adds the steps that held, and a fault of @kind at the last frame that agrees, or else at the leaf.
 * NR_FAULT_KINDS adds none. Returns false if no code is mapped at the place of the fault.
 */
bool unskew_grade_blame(const struct grading *grading, enum fault_kind kind, u64 sample,
			struct findings *findings);

#endif
