/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Holds a sample's witnesses against each other and against the code, one step at a time. It works
 * at the PMI, where registers and memory are from one instant, so that no window is taken for a
 * fault.
 */
#ifndef UNSKEW_CHECK_AUDIT_H
#define UNSKEW_CHECK_AUDIT_H

#include "check/findings.h"
#include "decode/decoder.h"
#include "unwind/step.h"

struct audit {
	struct findings *findings;
	struct decoder *decoder;
	u32 sides; /* a bit for each enum side that is checked; at first, both */
	bool copies_kernel_stacks; /* the capture has shown that it does */
	bool kernel_stops; /* in the current sample */
	struct stack lbr;
	GArray *kernel_steps;
};

void unskew_audit_init(struct audit *audit, struct decoder *decoder, struct findings *findings);
void unskew_audit_clear(struct audit *audit);
/*
 * Checks each step of the decoder's current sample, and adds it to the findings as right or as a
 * fault. A step that the evidence cannot decide is left out.
 */
void unskew_audit_sample(struct audit *audit);

/* The rest is for audit_*.c alone. */
void unskew_audit_user(struct audit *audit);
void unskew_audit_callchain(struct audit *audit);
void unskew_audit_kernel(struct audit *audit);
/*
 * Applies @rule, which may be NULL, to @regs, and sets @caller. The claim has no IP if that gives
 * none.
 */
struct claim unskew_audit_apply(const struct audit *audit, enum frame_source witness,
				const struct rule *rule, const struct regs *regs,
				struct regs *caller);
/* Whether the claimed caller's call can have led to @callee. */
enum fit unskew_audit_fit(const struct audit *audit, const struct claim *claim,
			  const struct site *callee);
/*
 * Records that the step from @site was checked in the current sample. @fault is NULL if it was
 * right.
 */
void unskew_audit_report(struct audit *audit, struct site *site, const struct fault *fault);

static inline void fault_add_witness(struct fault *fault, const struct claim *claim)
{
	if (claim->ip)
		fault->others[fault->nr_others++] = *claim;
}

#endif
