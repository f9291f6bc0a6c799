/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef UNSKEW_PEBS_H
#define UNSKEW_PEBS_H

#include <linux/perf_event.h>
#include <uapi/unskew.h>

/* Asks the CPUs what their records hold. Context: the module's load; may send IPIs. */
void unskew_pebs_init(void);
/* These two pass on that answer, which never changes. Context: any. */
void unskew_pebs_describe(struct unskew_info *info);
bool unskew_pebs_holds_lbr(void);
/*
 * Makes the driver program the record layout anew for the next event on @cpus. Context: process;
 * may sleep.
 */
void unskew_pebs_forget_layout(const struct cpumask *cpus);
/*
 * Fills in the PEBS registers, TSC and run-on of @sample, as far as they can be known. A register
 * that is marked valid is always from the record, and never from the PMI, since an empty window is
 * proved by comparing the two. If the raw record is not found, the flags are left out, and so is
 * the next IP unless perf has passed that on.
 *
 * Context: the overflow handler, whose @regs these are.
 */
void unskew_pebs_read(struct unskew_sample *sample, struct perf_event *event,
		      const struct pt_regs *regs);
/*
 * Gives the data source as the raw record has it. Returns false unless that is found and is
 * adaptive. Context: the overflow handler.
 */
bool unskew_pebs_read_source(u64 *source, struct perf_event *event, const struct pt_regs *regs);

/* AMD's driver passes precise events on to IBS, which records an IP and no registers. */
static inline bool unskew_uses_ibs(const struct unskew_config *config)
{
	return config->precise && boot_cpu_has(X86_FEATURE_IBS);
}

#endif
