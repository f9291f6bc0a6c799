/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The time that a trace's timing packets give (Intel SDM vol. 3, "Tracking Time"). */
#ifndef UNSKEW_TRACE_CLOCK_H
#define UNSKEW_TRACE_CLOCK_H

#include <intel-pt.h>

#include "capture/info.h"

struct pt_clock {
	const struct trace_info *info;
	u64 tsc_high; /* a TSC packet has only the low 56 bits */
	u64 tsc;
	u64 stamp; /* the last TSC packet */
	u64 time; /* @tsc on the perf clock */
	u64 crystal_tsc; /* the TSC when the crystal counter was @crystal; 0 if unknown */
	u32 crystal;
	u32 core_ratio;
	bool ticked; /* set by each packet that gives the time */
};

/* @near is any time on the perf clock during the recording. */
void unskew_pt_clock_init(struct pt_clock *clock, const struct trace_info *info, u64 near);
/* Ignores all but timing packets. */
void unskew_pt_clock_apply(struct pt_clock *clock, const struct pt_packet *packet);
u64 unskew_tsc_to_time(const struct trace_info *info, u64 tsc);

#endif
