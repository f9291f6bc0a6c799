/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One sample, and what is needed to read it. Nothing in it comes from another sample's stack. */
#ifndef UNSKEW_UNWIND_EVIDENCE_H
#define UNSKEW_UNWIND_EVIDENCE_H

#include <linux/perf_event.h>

#include "capture/info.h"
#include "unwind/stack.h"

struct evidence {
	const struct sample *sample; /* with its return hooks undone */
	const struct sample *recorded; /* without that; NULL if it is the same */
	const struct event_info *event;
	struct space *space;
	const struct traced *traced; /* NULL unless the sample was found in a trace */
	bool foreign; /* from another architecture */
	bool hidden_window; /* the register sets agree, and yet instructions ran between them */
	GPtrArray *notes; /* if not NULL, gets a line for each step of the reasoning */
};

/* The user registers at the PMI, wherever it landed. */
const struct regs *unskew_user_regs(const struct sample *sample);
void unskew_evidence_add_note(const struct evidence *evidence, const char *format, ...)
	__printf(2, 3);

#define evidence_note(evidence, ...) \
	((evidence)->notes ? unskew_evidence_add_note(evidence, __VA_ARGS__) : (void)0)

static inline bool regs_in_kernel(const struct regs *regs)
{
	return (regs_has(regs, REG_IP) && is_kernel_address(regs->value[REG_IP])) ||
	       (regs_has(regs, REG_SP) && is_kernel_address(regs->value[REG_SP]));
}

/* Whether the sample's IP is from another instant than its PMI. */
static inline bool is_precise(const struct evidence *evidence)
{
	return evidence->event->type != PERF_TYPE_SOFTWARE &&
	       (evidence->event->precise || is_ibs(evidence->event));
}

/* Whether nothing ran between the PEBS record and the PMI, or there was only one instant. */
static inline bool window_is_empty(const struct evidence *evidence)
{
	return !is_precise(evidence) ||
	       ((evidence->sample->flags & SAMPLE_WINDOW_EMPTY) && !evidence->hidden_window);
}

static inline struct site *sampled_site(const struct evidence *evidence)
{
	return space_site(evidence->space, evidence->sample->ip, false);
}

#endif
