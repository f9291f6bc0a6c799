// SPDX-License-Identifier: GPL-2.0-or-later
#include "compare/glossary.h"
#include "report/meanings.h"

static const struct term sampling[] = {
	{ "precise level",
	  "The number of p's in the event's name. At 0 the sample has the interrupt's IP. At 1 it has that of the instruction after the sampled one, and at 2 and 3 the sampled one's own; 3 also picks instructions more evenly." },
	{ "skid", "How far the sample's IP is past the instruction that caused the event." },
	{ "PMI", "The interrupt in which the kernel takes the sample and copies the stack." },
	{ "PEBS record",
	  "The IP and the registers that an Intel CPU notes for a precise event, before the PMI." },
	{ "window",
	  "The instructions that run between the PEBS record and the PMI. Even if it is empty, the IP is from before the sampled instruction and the stack from after it." },
	{ "perf breaks",
	  "Perf's view (naive) has other frames than the best stack, or stops short of it. That view is unskew's model of perf's unwinder, run on the same samples." },
	{ "root", "The outermost frame, which has no caller." },
	{ "frame", "As a kind of instruction: any other that moves SP or sets up BP." },
};

static const struct term ibs = {
	"IBS",
	"AMD's precise sampling. It gives the sampled IP, and no registers from that instant."
};

static const struct term distance[] = {
	{ "fused pair", "A compare and its branch, which retire as one instruction." },
	{ "CFA", "The rule by which the caller's frame is found from an instruction." },
	{ "known in", "The samples that have what a measure needs. Its shares are of those." },
};

static const struct term statistics[] = {
	{ "share",
	  "Of the samples of all runs together. With several runs, +- gives its 99% interval, from their spread." },
	{ "cost",
	  "The share of a run's events that is in a function or instruction itself, as the mean over the runs." },
	{ "noise",
	  "How large a shift of cost can be by chance, judged by the spread of the runs, such that all shifts together are right at 99%. A shift beyond it is an effect." },
};

static bool is_known(const struct comparison *comparison, u32 ratio)
{
	for (guint i = 0; i < comparison->levels->len; i++)
		if (unskew_level_counts(comparison->levels->pdata[i], ratio).of)
			return true;
	return false;
}

static gboolean uses_ibs(const void *level, const void *unused G_GNUC_UNUSED)
{
	return ((const struct level *)level)->is_ibs;
}

static void add(GArray *terms, const char *key, const char *phrase)
{
	struct term term = { key, phrase };

	g_array_append_val(terms, term);
}

GArray *unskew_glossary(const struct comparison *comparison)
{
	GArray *terms = g_array_new(FALSE, FALSE, sizeof(struct term));

	g_array_append_vals(terms, sampling, ARRAY_SIZE(sampling));
	if (g_ptr_array_find_with_equal_func(comparison->levels, NULL, uses_ibs, NULL))
		g_array_append_val(terms, ibs);
	g_array_append_vals(terms, distance, ARRAY_SIZE(distance));
	for (int method = 0; method < NR_METHODS; method++)
		if (is_known(comparison, RATIO_BREAKS + method))
			add(terms, unskew_method_names[method], unskew_method_meaning(method));
	for (int verdict = 0; verdict < VERDICT_NONE; verdict++)
		add(terms, unskew_verdict_names[verdict], unskew_verdict_meaning(verdict));
	g_array_append_vals(terms, statistics, ARRAY_SIZE(statistics));
	return terms;
}
