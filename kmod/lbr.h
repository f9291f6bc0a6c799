/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef UNSKEW_LBR_H
#define UNSKEW_LBR_H

#include <linux/perf_event.h>

#include "ring.h"

/* Adds the branch stack that @config asks for, if any, to @attr. Context: any. */
void unskew_lbr_request(struct perf_event_attr *attr, const struct unskew_config *config);
/*
 * Changes @attr so that its task keeps its own LBR call stack. It is enough to do this to one event
 * of each sampled task. Context: any.
 */
void unskew_lbr_keep_with_task(struct perf_event_attr *attr, const struct unskew_config *config);
/* Has to see every overflow, even one that gives no sample. Context: the overflow handler. */
void unskew_lbr_note_overflow(const struct unskew_config *config);
/*
 * Appends the branches, and sets the flags of @sample that say which instant they describe.
 * Context: the overflow handler.
 */
void unskew_lbr_copy(struct unskew_output *out, struct unskew_sample *sample,
		     const struct perf_sample_data *data, const struct unskew_config *config);

#endif
