/* SPDX-License-Identifier: GPL-2.0-only */
/* The raw PEBS records of this CPU, in each of their formats. */
#ifndef UNSKEW_PEBS_RECORD_H
#define UNSKEW_PEBS_RECORD_H

#include <linux/perf_event.h>

/* Older kernels do not name it. */
#define UNSKEW_MSR_PEBS_BASE 0x3f4

/* What perf does not pass on of a record, and enough of the rest to recognise it by. */
struct unskew_pebs_record {
	u64 flags;
	u64 ip; /* of the next instruction */
	u64 ax, bp, sp;
	u64 eventing_ip; /* these three are 0 if the format lacks them */
	u64 tsc;
	u64 counters; /* those that it is for, by their bits in the global status register */
	u64 data_source; /* only of an adaptive record */
};

/* Finds the record of @counter from which perf made @regs. Context: the overflow handler. */
bool unskew_pebs_record_find(struct unskew_pebs_record *record, unsigned int format,
			     unsigned int counter, const struct pt_regs *regs);

#endif
