/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a sample and a trace of the kernel meet, at the PMI: each mends what the other lacks. */
#ifndef UNSKEW_RECONCILE_MEET_KERNEL_H
#define UNSKEW_RECONCILE_MEET_KERNEL_H

#include "reconcile/reconcile.h"
#include "trace/tracer.h"

/*
 * Does what unskew_meet_trace() does, and the same for the kernel's frames, which it leaves in
 * @reconciler->kernel_trace. That is NULL if the trace does not show the PMI in the kernel.
 */
const struct traced *unskew_meet_both_traces(struct reconciler *reconciler, struct tracer *tracer,
					     const struct record *record);

#endif
