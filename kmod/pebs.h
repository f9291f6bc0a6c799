/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef UNSKEW_PEBS_H
#define UNSKEW_PEBS_H

#include <linux/perf_event.h>
#include <uapi/unskew.h>

void unskew_pebs_init(void);
void unskew_pebs_describe(struct unskew_info *info);
bool unskew_pebs_holds_lbr(void);
/* Makes the driver program the record layout anew for the next event on @cpus. May sleep. */
void unskew_pebs_forget_layout(const struct cpumask *cpus);
/*
 * Fills in the PEBS registers, TSC and run-on of @sample, as far as they can be known. @regs are
 * the overflow handler's. Context: that handler.
 */
void unskew_pebs_read(struct unskew_sample *sample, struct perf_event *event,
		      const struct pt_regs *regs);
/* The data source as the record has it, if that is found and is adaptive. The same context. */
bool unskew_pebs_read_source(u64 *source, struct perf_event *event, const struct pt_regs *regs);

/* AMD's driver passes precise events on to IBS, which records an IP and no registers. */
static inline bool unskew_uses_ibs(const struct unskew_config *config)
{
	return config->precise && boot_cpu_has(X86_FEATURE_IBS);
}

#endif
