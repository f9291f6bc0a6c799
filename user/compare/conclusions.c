// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What is said of stacks is a plain count over all runs. What is said of cost rests on the
 * intervals of shifts.c: a move is claimed only for an effect, and its absence never is.
 */
#include <math.h>

#include "base/append.h"
#include "compare/conclusions.h"

/* With fewer stacks proved than this, what perf is held against is itself in doubt. */
#define ENOUGH_PROVED_PERCENT 90
#define MAX_BLAMES 5

enum stacks {
	STACKS_COMPARED,
	STACKS_NONE,
	STACKS_FOREIGN,
};

enum finding {
	FINDING_MOVED,
	FINDING_NOISE,
	FINDING_UNREPEATED,
};

struct blame {
	const char *instructions;
	u64 count;
};

void unskew_append_share(GString *out, double share)
{
	if (share > 0 && share < 0.0005)
		append_literal(out, "<0.1%");
	else if (share < 1 && share >= 0.9995)
		append_literal(out, ">99.9%");
	else
		g_string_append_printf(out, "%.1f%%", 100 * share);
}

static void append_counts(GString *out, struct ratio ratio, const char *things)
{
	g_string_append_printf(out, "%" PRIu64 " of %" PRIu64 " %s (", ratio.count, ratio.of,
			       things);
	unskew_append_share(out, (double)ratio.count / (double)ratio.of);
	append_literal(out, ")");
}

/* What goes before the thing at @index in a list of @count: "a, b and c". */
static const char *joint(u32 index, u32 count)
{
	if (!index)
		return "";
	return index + 1 < count ? ", " : " and ";
}

static int by_count(const void *left, const void *right)
{
	const struct blame *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: strcmp(a->instructions, b->instructions);
}

static void append_blame(GString *out, const struct level *level)
{
	static const char *const classes[NR_INSN_CLASSES] = {
		[CLASS_CALL] = "a call",
		[CLASS_RETURN] = "a return",
		[CLASS_JUMP] = "a jump",
		[CLASS_PUSH] = "a push",
		[CLASS_POP] = "a pop",
		[CLASS_FRAME] = "a frame's set-up or removal",
		[CLASS_OTHER] = "other instructions",
		[CLASS_UNKNOWN] = "code that is missing",
	};
	struct blame blames[NR_INSN_CLASSES];
	u32 count = 0;

	for (int i = 0; i < NR_INSN_CLASSES; i++) {
		blames[count].instructions = classes[i];
		blames[count].count = unskew_level_counts(level, RATIO_BLAME + i).count;
		count += blames[count].count != 0;
	}
	qsort(blames, count, sizeof(*blames), by_count);
	for (; count > MAX_BLAMES; count--) {
		blames[count - 2].count += blames[count - 1].count;
		blames[count - 2].instructions = "the remaining kinds";
	}
	for (u32 i = 0; i < count; i++)
		g_string_append_printf(out, "%s%" PRIu64 " on %s", i ? joint(i, count) : ": ",
				       blames[i].count, blames[i].instructions);
}

static enum stacks stacks_of(const struct level *level)
{
	if (!unskew_level_counts(level, RATIO_BROKEN).of)
		return STACKS_FOREIGN;
	return level->with_callers ? STACKS_COMPARED : STACKS_NONE;
}

static char *of_broken_stacks(const struct level *level)
{
	struct ratio proved = unskew_level_counts(level, RATIO_PROVED);
	GString *out = g_string_new(NULL);

	g_string_printf(out, "At precise %u (%s), perf breaks ", level->precise, level->name);
	append_counts(out, unskew_level_counts(level, RATIO_BROKEN), "stacks");
	append_blame(out, level);
	append_literal(out, ".");
	if (percent(proved.count, proved.of) < ENOUGH_PROVED_PERCENT) {
		append_literal(out,
			       " That is an estimate, as they are held against stacks of which ");
		unskew_append_share(out, (double)proved.count / (double)proved.of);
		append_literal(out, " are proved.");
	}
	return g_string_free(out, FALSE);
}

/* One sentence for all the levels that have such @stacks, or NULL if there are none. */
static char *of_uncompared(const GPtrArray *levels, enum stacks stacks, const char *cause)
{
	g_autoptr(GString) names = g_string_new(NULL);
	u32 count = 0, done = 0;

	for (guint i = 0; i < levels->len; i++)
		count += stacks_of(levels->pdata[i]) == stacks;
	for (guint i = 0; i < levels->len; i++)
		if (stacks_of(levels->pdata[i]) == stacks)
			g_string_append_printf(names, "%s%s", joint(done++, count),
					       ((struct level *)levels->pdata[i])->name);
	return count ? g_strdup_printf("For %s no stacks are compared, because %s", names->str,
				       cause) :
		       NULL;
}

static char *of_proved_stacks(const struct comparison *comparison)
{
	GString *out = g_string_new("In all, unskew proves ");
	struct ratio all = { 0 };

	for (guint i = 0; i < comparison->levels->len; i++) {
		struct ratio proved =
			unskew_level_counts(comparison->levels->pdata[i], RATIO_PROVED);

		all.count += proved.count;
		all.of += proved.of;
	}
	append_counts(out, all, "stacks");
	append_literal(out, " exact to the root.");
	if (percent(all.count, all.of) < ENOUGH_PROVED_PERCENT)
		append_literal(
			out,
			" The page of 'unskew report --html FILE' says why not more, and what to do.");
	return g_string_free(out, FALSE);
}

static enum finding finding_of(const struct contrast *contrast)
{
	if (!contrast_is_repeated(contrast))
		return FINDING_UNREPEATED;
	return contrast->nr_effects[GRAIN_FUNCTION] || contrast->nr_effects[GRAIN_INSTRUCTION] ?
		       FINDING_MOVED :
		       FINDING_NOISE;
}

static void append_item(GString *out, const struct cost_item *item)
{
	append_text(out, item->function);
	if (item->grain == GRAIN_INSTRUCTION)
		g_string_append_printf(out, "+0x%" PRIx64, item->offset);
	if (item->code)
		g_string_append_printf(out, " (%s)", item->code);
}

static void append_shift(GString *out, const struct contrast *contrast, const struct shift *shift)
{
	append_item(out, shift->item);
	/* The other side may well have a function of that name, in a binary at another path. */
	if (!item_samples(contrast->from, shift->item) || !item_samples(contrast->to, shift->item))
		g_string_append_printf(out, " in %s", shift->item->dso);
	append_literal(out, ", which has ");
	unskew_append_share(out, shift->from);
	g_string_append_printf(out, " of the cost at %s and ", contrast->from->name);
	unskew_append_share(out, shift->to);
	g_string_append_printf(out, " at %s", contrast->to->name);
}

static char *of_moved_cost(const struct contrast *contrast)
{
	u32 functions = contrast->nr_effects[GRAIN_FUNCTION];
	u32 instructions = contrast->nr_effects[GRAIN_INSTRUCTION];
	const struct shift *largest =
		contrast_shift(contrast, functions ? GRAIN_FUNCTION : GRAIN_INSTRUCTION, 0);
	GString *out = g_string_new(NULL);

	g_string_printf(out, "Between %s and %s, cost moves beyond the noise in ",
			contrast->from->name, contrast->to->name);
	if (functions)
		g_string_append_printf(out, "%u function%s%s", functions, functions > 1 ? "s" : "",
				       instructions ? " and " : "");
	if (instructions)
		g_string_append_printf(out, "%u instruction%s", instructions,
				       instructions > 1 ? "s" : "");
	append_text(out, functions ? ". " : ", but in no function as a whole. ");
	g_string_append_printf(out, "Of those, the most shifted %s is ",
			       functions ? "function" : "instruction");
	append_shift(out, contrast, largest);
	g_string_append_printf(out, " (%+.1f points, give or take %.1f).",
			       100 * (largest->to - largest->from), 100 * largest->margin);
	return g_string_free(out, FALSE);
}

/* Appends "c and any of a and b", for the levels a and b that have @finding against c, if any. */
static bool append_contrasts(GString *out, const struct family *family, enum finding finding)
{
	u32 count = 0, done = 0;

	for (guint i = 0; i < family->contrasts->len; i++)
		count += finding_of(family_contrast(family, i)) == finding;
	for (guint i = 0; i < family->contrasts->len; i++) {
		const struct contrast *contrast = family_contrast(family, i);

		if (finding_of(contrast) != finding)
			continue;
		if (!done)
			g_string_append_printf(out, "%s and %s", contrast->to->name,
					       count > 1 ? "any of " : "");
		g_string_append_printf(out, "%s%s", joint(done++, count), contrast->from->name);
	}
	return count;
}

static double size_of(const struct shift *shift)
{
	return shift ? fabs(shift->to - shift->from) : 0;
}

static char *of_noise(const struct family *family)
{
	g_autoptr(GString) out = g_string_new("Between ");
	const struct shift *largest = NULL;

	if (!append_contrasts(out, family, FINDING_NOISE))
		return NULL;
	append_literal(out, ", no shift of cost stands out from the noise.");
	for (guint i = 0; i < family->contrasts->len; i++) {
		const struct contrast *contrast = family_contrast(family, i);

		for (int grain = 0; grain < NR_GRAINS; grain++)
			if (finding_of(contrast) == FINDING_NOISE && contrast->shifts[grain]->len &&
			    size_of(contrast_shift(contrast, grain, 0)) > size_of(largest))
				largest = contrast_shift(contrast, grain, 0);
	}
	append_literal(out, " That does not rule one out: ");
	if (largest && largest->margin < 1)
		g_string_append_printf(
			out, "the largest is %.1f points, where chance alone can give %.1f, and ",
			100 * size_of(largest), 100 * largest->margin);
	else if (largest)
		g_string_append_printf(
			out,
			"the largest is %.1f points, but these runs are too few to prove it at any size, and ",
			100 * size_of(largest));
	append_literal(out, "a higher --repeat finds smaller shifts.");
	return g_strdup(out->str);
}

static char *of_single_runs(const struct family *family)
{
	g_autoptr(GString) out = g_string_new("Whether cost moves between ");

	if (!append_contrasts(out, family, FINDING_UNREPEATED))
		return NULL;
	append_literal(
		out,
		" cannot be told from a single run. That takes --repeat 5, or as many files on each side.");
	return g_strdup(out->str);
}

static void add(GPtrArray *conclusions, char *text)
{
	if (text)
		g_ptr_array_add(conclusions, text);
}

static void add_cost(GPtrArray *conclusions, const struct family *family)
{
	for (guint i = 0; i < family->contrasts->len; i++)
		if (finding_of(family_contrast(family, i)) == FINDING_MOVED)
			add(conclusions, of_moved_cost(family_contrast(family, i)));
	add(conclusions, of_noise(family));
	add(conclusions, of_single_runs(family));
}

static char *of_skid(const GPtrArray *levels)
{
	bool skids = false, breaks = false;

	for (guint i = 0; i < levels->len; i++) {
		const struct level *level = levels->pdata[i];

		if (level->precise || level->is_ibs)
			continue;
		skids = true;
		breaks |= unskew_level_counts(level, RATIO_BROKEN).count != 0;
	}
	if (!skids)
		return NULL;
	return g_strconcat(
		"At precise 0 the whole sample is from where the interrupt lands, so its skid shows only as moved cost.",
		breaks ? " What perf breaks there has other causes, such as the unwind tables." :
			 "",
		NULL);
}

GPtrArray *unskew_conclusions(const struct comparison *comparison)
{
	GPtrArray *conclusions = g_ptr_array_new_with_free_func(g_free);
	const GPtrArray *levels = comparison->levels, *families = comparison->families;

	if (comparison->filter)
		add(conclusions, g_strdup_printf("All figures are of the samples that %s keeps.",
						 comparison->filter));
	for (guint i = 0; i < levels->len; i++)
		if (stacks_of(levels->pdata[i]) == STACKS_COMPARED)
			add(conclusions, of_broken_stacks(levels->pdata[i]));
	add(conclusions,
	    of_uncompared(
		    levels, STACKS_NONE,
		    "no sample has a caller. Record with --call-graph dwarf, and supply missing binaries with --binaries DIR."));
	add(conclusions, of_uncompared(levels, STACKS_FOREIGN, "the code is not x86-64."));
	add(conclusions, of_proved_stacks(comparison));
	add(conclusions, of_skid(levels));
	for (guint i = 0; i < families->len; i++)
		add_cost(conclusions, families->pdata[i]);
	if (levels->len == families->len)
		add(conclusions,
		    g_strdup(
			    "To see where cost moves takes one event at two levels, or two sets of files with 'vs', and repeats of each: 'unskew compare --repeat 5 -- CMD' records those."));
	return conclusions;
}

char *unskew_why_annotated(const struct family *family)
{
	const struct shift *shift = family->most_shifted;
	GString *out = g_string_new(NULL);

	g_string_printf(out, "Of the %s whose code is known%s, the most shifted is ",
			shift->item->grain == GRAIN_FUNCTION ? "functions" : "instructions",
			shift->is_effect ? " and whose cost moves beyond the noise" : "");
	append_shift(out, family->most_shifted_in, shift);
	append_text(out, shift->is_effect ? "." : ". That may be noise.");
	return g_string_free(out, FALSE);
}
