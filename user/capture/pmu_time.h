/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For how much of the time a recording's counters were on the PMU. */
#ifndef UNSKEW_CAPTURE_PMU_TIME_H
#define UNSKEW_CAPTURE_PMU_TIME_H

#include "base/base.h"

#define PMU_TIME_CAUSES                                                                             \
	"another profiler or event held the counter, or the code ran on a kind of core that lacks " \
	"the event; end that profiler, record fewer events, or keep to the other cores with taskset"

/* Nanoseconds from the start, summed over the sampled threads or CPUs. Both are 0 if unknown. */
struct pmu_time {
	u64 enabled;
	u64 running;
	u32 event; /* an index into capture_info.events */
};

/* From 0 to 1, or NaN if unknown. */
double unskew_pmu_time_share(const struct pmu_time *time);
/* "counted 48.2% of the time", to be freed. NULL if that is unknown, or would read 100.0%. */
char *unskew_pmu_time_describe(const struct pmu_time *time);

#endif
