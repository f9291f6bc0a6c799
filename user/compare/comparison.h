/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sums runs by precise level, and finds what shifts between the levels. */
#ifndef UNSKEW_COMPARE_COMPARISON_H
#define UNSKEW_COMPARE_COMPARISON_H

#include "base/sums.h"
#include "compare/distance.h"
#include "compare/interval.h"
#include "decode/decoder.h"
#include "report/annotation.h"
#include "x86/insn_class.h"

/* Where each group of a run's ratios starts. */
enum {
	RATIO_TRAITS,
	RATIO_BREAKS = RATIO_TRAITS + NR_TRAITS, /* by method */
	RATIO_DIFFERS = RATIO_BREAKS + NR_METHODS,
	RATIO_PROVED = RATIO_DIFFERS + NR_METHODS,
	RATIO_BROKEN, /* perf's view differs from the best stack, or is shorter */
	RATIO_VERDICTS,
	RATIO_BLAME = RATIO_VERDICTS + VERDICT_NONE, /* the broken ones, by class */
	NR_RATIOS = RATIO_BLAME + NR_INSN_CLASSES,
};

enum grain {
	GRAIN_FUNCTION,
	GRAIN_INSTRUCTION,
	NR_GRAINS,
};

/* The samples of one level in one capture. */
struct run {
	u64 samples;
	u64 weight;
	struct ratio ratios[NR_RATIOS];
	GHashTable *weights; /* by struct cost_item */
};

/* An event without its precise level. Only the levels of one family are compared. */
struct family {
	char *name;
	struct annotation annotation; /* with a column for each level */
	/* The rest is filled by unskew_comparison_finish(). */
	GPtrArray *levels; /* the most precise last */
	GArray *contrasts; /* of each other level with that one */
	const struct contrast *most_shifted_in; /* these two are NULL if nothing can be annotated */
	const struct shift *most_shifted;
	GPtrArray *annotated; /* its function, once for each build */
};

/* One event at one precise level, in one set of runs. It is a column of the tables. */
struct level {
	char *name;
	char *event;
	struct family *family;
	char *programmed;
	u32 precise;
	bool is_ibs;
	u32 set;
	u32 column;
	GPtrArray *runs;
	u64 samples;
	u64 with_callers; /* samples in which the best stack or perf's view has any */
	GHashTable *item_samples; /* by struct cost_item */
	u64 losses[NR_LOSS_KINDS];
	struct pmu_time pmu_time;
	struct histogram histograms[NR_MEASURES];
};

/*
 * A function or an instruction whose cost is compared. It goes by name, so that it is the same in
 * every run.
 */
struct cost_item {
	const char *function; /* these two are interned */
	const char *dso;
	u64 offset;
	u64 grain;
	char *code;
};

/*
 * How an item's cost differs between two levels. It is an effect if that is beyond the @margin of
 * noise.
 */
struct shift {
	const struct cost_item *item;
	double from; /* shares of the weight */
	double to;
	double margin; /* NaN without repeats */
	bool is_effect;
};

/* All the shifts between two levels of one family. */
struct contrast {
	const struct level *from;
	const struct level *to;
	GArray *shifts[NR_GRAINS]; /* effects first, then the largest */
	u32 nr_effects[NR_GRAINS];
};

struct comparison {
	GPtrArray *families;
	GPtrArray *levels;
	GPtrArray *machines; /* of struct capture_info, without events; each unlike the others */
	GHashTable *items;
	GPtrArray *warnings; /* the command adds those that it gives */
	const char *filter; /* its description, or NULL */
};

void unskew_comparison_init(struct comparison *comparison);
void unskew_comparison_clear(struct comparison *comparison);
/* Decodes a whole capture, as one run of each of its events. Runs of two sets never mix. */
bool unskew_comparison_add(struct comparison *comparison, struct decoder *decoder, u32 set,
			   GError **error);
/*
 * Sorts and names the levels, and finds the shifts. Call it once, after the last capture and before
 * any output.
 */
void unskew_comparison_finish(struct comparison *comparison);
/* The sum over the level's runs, and its share with the spread of those runs. */
struct ratio unskew_level_counts(const struct level *level, u32 ratio);
struct estimate unskew_level_ratio(const struct level *level, u32 ratio);

static inline struct contrast *family_contrast(const struct family *family, u32 index)
{
	return &g_array_index(family->contrasts, struct contrast, index);
}

static inline struct shift *contrast_shift(const struct contrast *contrast, enum grain grain,
					   u32 index)
{
	return &g_array_index(contrast->shifts[grain], struct shift, index);
}

static inline bool contrast_is_repeated(const struct contrast *contrast)
{
	return contrast->from->runs->len > 1 && contrast->to->runs->len > 1;
}

static inline u64 item_samples(const struct level *level, const struct cost_item *item)
{
	return sums_get(level->item_samples, item);
}

#endif
