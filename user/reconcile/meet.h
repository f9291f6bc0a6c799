/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a sample and the trace meet, at the PMI: each mends what the other lacks. */
#ifndef UNSKEW_RECONCILE_MEET_H
#define UNSKEW_RECONCILE_MEET_H

#include "reconcile/reconcile.h"
#include "trace/tracer.h"

/* Finds the sample in the trace, and mends the thread's stack by it. NULL if it is not there. */
const struct traced *unskew_meet_trace(struct reconciler *reconciler, struct tracer *tracer,
				       const struct record *record);

#endif
