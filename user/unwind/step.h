/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One step from a frame to its caller, and the test of its call edge. The walk and check share it. */
#ifndef UNSKEW_UNWIND_STEP_H
#define UNSKEW_UNWIND_STEP_H

#include "unwind/by_rule.h"
#include "x86/calls.h"

/* What a step starts from. */
struct footing {
	struct regs regs;
	u32 unsure; /* those of them that only one source vouches for */
	const struct stack_copy *copy;
	enum below_sp below_sp;
};

struct step {
	const struct rule *rule;
	/* Its SP is the CFA. It has no IP if @end is set, and nothing if the CFA is unknown too. */
	struct regs caller;
	u32 unsure;
	enum stack_end end;
	u32 doubts;
};

/* Applies one rule. The step is doubted, as nothing has confirmed it. */
void unskew_step_by_rule(const struct rule *rule, const struct footing *from, struct step *step);
/*
 * Applies the table's rule and the code's, of which @site has to have one that is no root. There is
 * no doubt only if they give the same CFA and return address. If they differ, the code's holds.
 */
void unskew_step_at(struct site *site, const struct footing *from, struct step *step);

/* Whether the code before the return address @caller is missing, so that its call cannot be seen. */
bool unskew_call_is_unseen(const struct site *caller);
/* Whether the frame at @caller, which may be NULL, can be the one that @callee returns to. */
enum fit unskew_edge_fit(const struct space *space, struct site *caller, struct function *callee);

#endif
