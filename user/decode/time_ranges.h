/* SPDX-License-Identifier: GPL-2.0-or-later */
/* perf's --time: ranges of seconds on the capture's clock, or shares of the recording. */
#ifndef UNSKEW_DECODE_TIME_RANGES_H
#define UNSKEW_DECODE_TIME_RANGES_H

#include "base/base.h"

/* The times of a capture's first and last samples. */
struct time_span {
	u64 first;
	u64 last;
};

/* Adds to *@ranges, which it makes if that is NULL. */
bool unskew_time_ranges_parse(GArray **ranges, const char *text, GError **error);
/* Whether they have shares, for which the whole span has to be known beforehand. */
bool unskew_time_ranges_are_relative(const GArray *ranges);
bool unskew_time_ranges_hold(const GArray *ranges, u64 time, const struct time_span *span);

#endif
