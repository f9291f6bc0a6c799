/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef UNSKEW_SAMPLE_H
#define UNSKEW_SAMPLE_H

#include <linux/perf_event.h>

/* The overflow handler. Context: an NMI, or a clock's hard interrupt; it takes no lock. */
void unskew_sample_take(struct perf_event *event, struct perf_sample_data *data,
			struct pt_regs *regs);

#endif
