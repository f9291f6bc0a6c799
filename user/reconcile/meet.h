/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a sample and the trace meet, at the PMI: each mends what the other lacks. */
#ifndef UNSKEW_RECONCILE_MEET_H
#define UNSKEW_RECONCILE_MEET_H

#include "reconcile/reconcile.h"
#include "trace/tracer.h"

/*
 * Finds the sample's PMI in the trace, which has to have been advanced to @record. Holds the
 * thread's traced stack against the unwinder's, fills in what the trace lacks, and takes over the
 * branches since the thread's last PMI.
 *
 * Returns NULL unless the trace has stopped at this very PMI. The result lies in the reconciler's
 * scratch, and lasts until the next sample.
 */
const struct traced *unskew_meet_trace(struct reconciler *reconciler, struct tracer *tracer,
				       const struct record *record);

#endif
