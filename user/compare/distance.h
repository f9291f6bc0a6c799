/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How far a precise sample's PMI is from the sample. */
#ifndef UNSKEW_COMPARE_DISTANCE_H
#define UNSKEW_COMPARE_DISTANCE_H

#include "compare/histogram.h"
#include "reconcile/reconcile.h"

enum measure {
	MEASURE_INSTRUCTIONS,
	MEASURE_BYTES,
	MEASURE_TICKS,
	MEASURE_RUN_ON,
	NR_MEASURES,
};

enum trait {
	TRAIT_EMPTY_WINDOW,
	TRAIT_OTHER_IP,
	TRAIT_NEAR,
	TRAIT_SUCCESSOR,
	TRAIT_FUSED,
	TRAIT_INDIRECT,
	TRAIT_FURTHER,
	TRAIT_OTHER_FUNCTION,
	TRAIT_OTHER_RULE,
	TRAIT_OTHER_SP,
	TRAIT_CROSSES_KERNEL,
	NR_TRAITS,
};

struct term {
	const char *key;
	const char *phrase;
};

/* Of the samples in which a thing can be told, those in which it holds. */
struct ratio {
	u64 count;
	u64 of;
};

extern const struct term unskew_measures[NR_MEASURES];
extern const struct term unskew_traits[NR_TRAITS];

/*
 * Counts the current sample in each measure and trait that it has the evidence for. Call it right
 * after the best stack was made, while @reconciler still has that one's window.
 */
void unskew_distance_add(const struct reconciler *reconciler, const struct capture_info *info,
			 struct histogram histograms[NR_MEASURES], struct ratio traits[NR_TRAITS]);

static inline void ratio_add(struct ratio *ratio, bool holds)
{
	ratio->count += holds;
	ratio->of++;
}

#endif
