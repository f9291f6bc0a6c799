/* SPDX-License-Identifier: GPL-2.0-only */
/* The LBR beside AMD's IBS. */
#ifndef UNSKEW_IBS_H
#define UNSKEW_IBS_H

#include <linux/perf_event.h>

#include "ring.h"

/*
 * Turns the attributes of an IBS event into those of one that keeps the LBR running for it. Returns
 * -EOPNOTSUPP if the CPU lacks that LBR mode. Context: any.
 */
int unskew_ibs_lbr_attr(struct perf_event_attr *attr, const struct unskew_config *config);
/* Appends the branches, or none if the LBR is not ours just now. Context: the overflow handler. */
void unskew_ibs_copy_lbr(struct unskew_output *out, struct unskew_span *branches);

#endif
