/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts values in buckets that double in width: 0, 1, 2-3, 4-7 and so on. */
#ifndef UNSKEW_COMPARE_HISTOGRAM_H
#define UNSKEW_COMPARE_HISTOGRAM_H

#include "base/base.h"

#define NR_BUCKETS 65

struct histogram {
	u64 count;
	u64 min;
	u64 max;
	double sum;
	u64 buckets[NR_BUCKETS];
};

static inline u32 bucket_of(u64 value)
{
	return value ? 64 - __builtin_clzll(value) : 0;
}

static inline u64 bucket_first(u32 bucket)
{
	return bucket ? BIT(bucket - 1) : 0;
}

static inline u64 bucket_last(u32 bucket)
{
	return bucket ? 2 * bucket_first(bucket) - 1 : 0;
}

static inline void histogram_add(struct histogram *histogram, u64 value)
{
	histogram->min = histogram->count++ ? MIN(histogram->min, value) : value;
	histogram->max = MAX(histogram->max, value);
	histogram->sum += (double)value;
	histogram->buckets[bucket_of(value)]++;
}

#endif
