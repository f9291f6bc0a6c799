/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef UNSKEW_LBR_H
#define UNSKEW_LBR_H

#include <linux/perf_event.h>

#include "ring.h"

void unskew_lbr_request(struct perf_event_attr *attr, const struct unskew_config *config);
/* For any one event of a sampled task. */
void unskew_lbr_keep_with_task(struct perf_event_attr *attr, const struct unskew_config *config);
/* Context of both: the overflow handler, which calls the first whether or not it takes a sample. */
void unskew_lbr_note_overflow(const struct unskew_config *config);
void unskew_lbr_copy(struct unskew_output *out, struct unskew_sample *sample,
		     const struct perf_sample_data *data, const struct unskew_config *config);

#endif
