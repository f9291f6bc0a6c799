/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes a decoder's samples through what report and annotate print. */
#ifndef UNSKEW_FUZZ_REPORTS_H
#define UNSKEW_FUZZ_REPORTS_H

#include "report/annotation.h"
#include "report/summary.h"

struct reports {
	struct report_options options;
	struct summary summary;
	struct annotation annotation;
};

/* Any number will do as @choice, which picks the table's options. */
void reports_init(struct reports *reports, size_t choice);
void reports_add(struct reports *reports, const struct decoder *decoder);
/* Formats them all, and releases them. */
void reports_finish(struct reports *reports, const struct decoder *decoder);

#endif
