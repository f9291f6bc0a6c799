/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How one view of a sample stands to its best stack. */
#ifndef UNSKEW_REPORT_AGREEMENT_H
#define UNSKEW_REPORT_AGREEMENT_H

#include "unwind/stack.h"

enum agreement {
	AGREEMENT_SAME,
	AGREEMENT_SHORT, /* it has the best stack's frames, but not all of them */
	AGREEMENT_OTHER,
	AGREEMENT_UNKNOWN, /* it goes on where the best stack ends without a root */
	NR_AGREEMENTS,
};

/* Both have to have a frame at least. Callers are compared by their addresses. */
enum agreement unskew_agreement(const struct stack *view, const struct stack *best);

#endif
