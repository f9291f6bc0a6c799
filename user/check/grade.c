// SPDX-License-Identifier: GPL-2.0-or-later
#include "check/grade.h"

const char *const unskew_grade_names[NR_GRADES] = { "right", "short", "wrong" };

static bool agrees(const struct frame *frame, const struct frame *right, bool by_function)
{
	return frame->ip == right->ip || right->ambiguous ||
	       (by_function && frame_function(frame) &&
		frame_function(frame) == frame_function(right));
}

enum grade unskew_grade(struct grading *grading, bool by_function)
{
	const struct stack *stack = grading->stack, *reference = grading->reference;
	u32 common = 0;

	while (common < MIN(stack->nr, reference->nr) &&
	       agrees(&stack->frames[common], &reference->frames[common], by_function))
		common++;
	grading->common = common;
	if (common < stack->nr && (common < reference->nr || reference->end == END_ROOT))
		grading->grade = GRADE_WRONG;
	else if (stack->end != END_ROOT)
		grading->grade = GRADE_SHORT;
	else
		grading->grade = common == reference->nr ? GRADE_RIGHT : GRADE_WRONG;
	return grading->grade;
}

static struct claim claim_at(const struct stack *stack, u32 index, const char *witness)
{
	const struct frame *frame = &stack->frames[index];

	if (index >= stack->nr)
		return (struct claim){ .witness = witness };
	return (struct claim){ .witness = witness ?: unskew_source_names[frame->source],
			       .ip = frame->ip,
			       .site = frame->site };
}

bool unskew_grade_blame(const struct grading *grading, enum fault_kind kind, u64 sample,
			struct findings *findings)
{
	const struct frame *frames = grading->reference->frames;
	u32 common = grading->common, last = MAX(common, 1) - 1;
	struct fault fault = {
		.kind = kind,
		.frame = last,
		.ip = frames[last].ip,
		.accused = claim_at(grading->stack, common, grading->witness),
		.others[0] = claim_at(grading->reference, common, grading->referee),
		.nr_others = common < grading->reference->nr,
	};

	for (u32 i = 0; i < (grading->grade == GRADE_RIGHT ? common : last); i++)
		if (frames[i].site)
			unskew_findings_add(findings, sample, frames[i].site, NULL);
	if (kind != NR_FAULT_KINDS && frames[last].site)
		unskew_findings_add(findings, sample, frames[last].site, &fault);
	return kind == NR_FAULT_KINDS || frames[last].site;
}
