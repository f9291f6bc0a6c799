/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Confidence intervals for shares, from their spread over repeated runs. */
#ifndef UNSKEW_COMPARE_INTERVAL_H
#define UNSKEW_COMPARE_INTERVAL_H

#include "base/base.h"

#define INTERVAL_RISK 0.01

struct estimate {
	u32 runs;
	double samples;
	double mean; /* NaN without a run */
	double squares; /* of the runs' distances from the mean */
};

#define NO_ESTIMATE ((struct estimate){ .mean = __builtin_nan("") })

void unskew_estimate_add(struct estimate *estimate, double share, u64 samples);
/* Half the width of the mean's interval, or NaN without two runs. */
double unskew_estimate_margin(const struct estimate *estimate);
/*
 * The same for the difference of two means, such that all of @nr_tests such intervals hold at once.
 * NaN without two runs on each side.
 */
double unskew_difference_margin(const struct estimate *a, const struct estimate *b, u64 nr_tests);

#endif
