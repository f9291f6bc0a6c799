// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sorted.h"
#include "base/text.h"
#include "check/input.h"
#include "check/layout.h"
#include "check/novelty.h"
#include "decode/label.h"

struct judge {
	struct baseline *baseline;
	struct findings *findings;
	GHashTable *versions; /* of this run, for the keys that have old findings */
	GHashTable *old; /* from a key to a GPtrArray of its old findings */
};

/* A function of this run, and its version in the baseline. */
struct pair {
	struct version now;
	const struct version *before; /* NULL if the baseline has none */
	bool unchanged;
};

/* By way of JSON, so that bytes which are not UTF-8 are spelled as in the baseline. */
static char *key_now(const struct coverage *coverage)
{
	g_autofree char *key =
		unskew_baseline_key(site_dso(coverage->site), unskew_site_label(coverage->site));
	g_autoptr(GString) quoted = g_string_new(NULL);
	g_autoptr(json_object) parsed = NULL;

	unskew_text_append_json(quoted, key);
	parsed = json_tokener_parse(quoted->str);
	return g_strdup(json_object_get_string(parsed));
}

static struct version version_now(const struct coverage *coverage)
{
	return (struct version){ unskew_layout_digest(coverage->site->function), coverage->size,
				 coverage->instructions, coverage->offsets };
}

static bool same_layout(const struct version *a, const struct version *b)
{
	return a->digest && b->digest ? a->digest == b->digest : a->size && a->size == b->size;
}

/* The version under @key with the layout of @like; else the first, which has the most steps. */
static const struct version *find(GHashTable *versions, const char *key, const struct version *like)
{
	const GArray *list = g_hash_table_lookup(versions, key);

	for (guint i = 0; list && i < list->len; i++)
		if (same_layout(&g_array_index(list, struct version, i), like))
			return &g_array_index(list, struct version, i);
	return list ? &g_array_index(list, struct version, 0) : NULL;
}

static guint count_below(const GArray *offsets, u64 limit)
{
	return limit ? sorted_count_up_to(offsets->data, offsets->len, sizeof(u64), load_u64,
					  limit - 1) :
		       0;
}

/* How many of @offsets lie from @a to @b, with both ends, in either order. */
static guint count_within(const GArray *offsets, u64 a, u64 b)
{
	return count_below(offsets, MAX(a, b) + 1) - count_below(offsets, MIN(a, b));
}

/* One bad rule makes the kernel's unwinder stop or go astray, by what the stack happens to hold. */
static bool same_fault(const char *a, const char *b)
{
	return !strcmp(a, b) || (g_str_has_prefix(a, "kernel-") && g_str_has_prefix(b, "kernel-"));
}

/*
 * Two runs seldom sample the same instructions of a range. So a fault at @offset is @old if the two
 * would be one range in the sum of the runs: neither has found an instruction right in between.
 */
static bool joins(const struct pair *pair, const struct finding *finding, u64 offset,
		  const struct old_finding *old)
{
	guint next = count_below(old->offsets, offset);

	if (count_within(old->offsets, offset, offset))
		return true;
	for (guint i = next - !!next; i <= next && i < old->offsets->len; i++) {
		u64 known = offset_at(old->offsets, i);

		if (count_within(pair->before->offsets, offset, known) == 1 &&
		    count_within(pair->now.offsets, offset, known) ==
			    count_within(finding->offsets, offset, known))
			return true;
	}
	return false;
}

/* Whether this run has the function of @old with its layout unchanged, under whichever namesake. */
static bool lives_on(const struct judge *judge, const struct old_finding *old)
{
	const struct version *now =
		find(judge->versions, old->key, &(struct version){ .digest = old->digest });

	return old->digest && now && now->digest == old->digest;
}

static bool matches(const struct judge *judge, const struct pair *pair,
		    const struct finding *finding, u64 offset, const struct old_finding *old)
{
	if (!same_fault(old->kind, unskew_fault_names[finding->example->kind]))
		return false;
	if (!pair->unchanged)
		return !lives_on(judge, old);
	return old->digest == pair->before->digest && joins(pair, finding, offset, old);
}

static enum novelty judge_offset(const struct judge *judge, const struct pair *pair,
				 const GPtrArray *olds, const struct finding *finding, u64 offset)
{
	bool known = false;

	for (guint i = 0; olds && i < olds->len; i++) {
		struct old_finding *old = olds->pdata[i];

		if (!matches(judge, pair, finding, offset, old))
			continue;
		old->fate = FATE_REMAINS;
		known |= finding->by_design || !old->by_design;
	}
	return known ? NOVELTY_KNOWN : NOVELTY_NEW;
}

/*
 * Whether the baseline had looked at these offsets, so that --allow-unsampled does not excuse them.
 * A function that has changed counts as sampled whole, since it is the likeliest place for a
 * regression.
 */
static bool was_sampled(const struct pair *pair, const GArray *faulty)
{
	for (guint i = 0; pair->unchanged && i < faulty->len; i++)
		if (count_within(pair->before->offsets, offset_at(faulty, i), offset_at(faulty, i)))
			return true;
	return pair->before && !pair->unchanged;
}

/* Judges each offset of @finding, and divides it wherever known and new offsets meet. */
static void judge_finding(const struct judge *judge, struct finding *finding)
{
	g_autofree char *key = key_now(finding->function);
	const GPtrArray *olds = g_hash_table_lookup(judge->old, key);
	struct pair pair = { .now = version_now(finding->function) };
	guint count = finding->offsets->len;
	g_autofree enum novelty *novelties = g_new(enum novelty, count);

	pair.before = find(judge->baseline->versions, key, &pair.now);
	pair.unchanged = pair.before && same_layout(pair.before, &pair.now);
	for (guint i = 0; i < count; i++)
		novelties[i] =
			judge_offset(judge, &pair, olds, finding, offset_at(finding->offsets, i));
	for (guint i = count; i--;) {
		struct finding *part;

		if (i && novelties[i - 1] == novelties[i])
			continue;
		part = i ? unskew_findings_divide(judge->findings, finding, i) : finding;
		part->novelty = novelties[i];
		part->baseline_covered = was_sampled(&pair, part->offsets);
	}
}

/* For one that no finding matches: whether this run has checked its place. */
static bool is_rechecked(const struct judge *judge, const struct old_finding *old)
{
	const struct version *before = find(judge->baseline->versions, old->key,
					    &(struct version){ .digest = old->digest });
	const struct version *now = before ? find(judge->versions, old->key, before) : NULL;

	if (!now)
		return false;
	if (before->size ? !same_layout(before, now) : now->size)
		return now->offsets->len >= MIN(before->offsets->len, now->instructions);
	for (guint i = 0; i < old->offsets->len; i++)
		if (count_within(now->offsets, offset_at(old->offsets, i),
				 offset_at(old->offsets, i)))
			return true;
	return false;
}

static void index_runs(const struct judge *judge)
{
	const GPtrArray *olds = judge->baseline->findings, *functions = judge->findings->coverage;

	for (guint i = 0; i < olds->len; i++) {
		struct old_finding *old = olds->pdata[i];

		if (!g_hash_table_contains(judge->old, old->key))
			g_hash_table_insert(judge->old, old->key, g_ptr_array_new());
		g_ptr_array_add(g_hash_table_lookup(judge->old, old->key), old);
	}
	for (guint i = 0; i < functions->len; i++) {
		g_autofree char *key = key_now(functions->pdata[i]);
		struct version version;

		if (!g_hash_table_contains(judge->old, key))
			continue;
		version = version_now(functions->pdata[i]);
		g_array_ref(version.offsets);
		unskew_versions_add(judge->versions, g_steal_pointer(&key), &version);
	}
}

/* Regressions, then what is new where the baseline did not look, then what is known. */
static int surest_first(const void *left, const void *right)
{
	const struct finding *a = *(struct finding *const *)left;
	const struct finding *b = *(struct finding *const *)right;

	return COMPARE(a->novelty, b->novelty)					 ?:
		       COMPARE(finding_is_unsampled(a), finding_is_unsampled(b)) ?:
		       COMPARE(b->faults, a->faults);
}

void unskew_novelty_judge(struct baseline *baseline, struct findings *findings)
{
	g_autoptr(GHashTable) versions = unskew_versions_new();
	g_autoptr(GHashTable) old = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
							  (GDestroyNotify)g_ptr_array_unref);
	const struct judge judge = { baseline, findings, versions, old };

	index_runs(&judge);
	for (guint i = 0; i < baseline->findings->len; i++) {
		struct old_finding *each = baseline->findings->pdata[i];

		each->fate = is_rechecked(&judge, each) ? FATE_FIXED : FATE_NOT_SAMPLED;
	}
	/* One that is by design may be in the baseline too, and has not been fixed. */
	for (guint i = 0; i < findings_count(findings, true); i++)
		if (!finding_at(findings, i)->novelty)
			judge_finding(&judge, finding_at(findings, i));
	g_ptr_array_sort(findings->list, surest_first);
}
