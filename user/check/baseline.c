// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sorted.h"
#include "base/text.h"
#include "check/baseline.h"
#include "check/input.h"
#include "report/profile.h"

#define CURE "make one with 'unskew check --json'"

static char *key_of(const char *dso, const char *function)
{
	return g_strconcat(file_name(dso), "/", function, NULL);
}

/* By way of JSON, so that bytes which are not UTF-8 are spelled as in the baseline. */
static char *key_now(const struct coverage *coverage)
{
	g_autofree char *key = key_of(site_dso(coverage->site), unskew_site_label(coverage->site));
	g_autoptr(GString) quoted = g_string_new(NULL);
	g_autoptr(json_object) parsed = NULL;

	unskew_text_append_json(quoted, key);
	parsed = json_tokener_parse(quoted->str);
	return g_strdup(json_object_get_string(parsed));
}

static const char *text_of(json_object *object, const char *name)
{
	return json_object_get_string(unskew_input_typed(object, name, json_type_string));
}

static GArray *offsets_of(json_object *object)
{
	json_object *list = unskew_input_typed(object, "offsets", json_type_array);
	g_autoptr(GArray) offsets = NULL;

	if (!list || !json_object_array_length(list) || !text_of(object, "dso") ||
	    !text_of(object, "function"))
		return NULL;
	offsets = g_array_new(FALSE, FALSE, sizeof(u64));
	for (size_t i = 0; i < json_object_array_length(list); i++) {
		u64 offset;

		if (!unskew_input_count(json_object_array_get_idx(list, i), &offset))
			return NULL;
		g_array_append_val(offsets, offset);
	}
	g_array_sort(offsets, sorted_compare_u64);
	return g_steal_pointer(&offsets);
}

static bool add_finding(struct baseline *baseline, json_object *object)
{
	GArray *offsets = text_of(object, "kind") ? offsets_of(object) : NULL;
	struct old_finding *old;

	if (!offsets)
		return false;
	old = g_new0(struct old_finding, 1);
	old->function = g_strdup(text_of(object, "function"));
	old->dso = g_strdup(text_of(object, "dso"));
	old->kind = g_strdup(text_of(object, "kind"));
	old->key = key_of(old->dso, old->function);
	old->offsets = offsets;
	old->by_design = text_of(object, "by_design");
	g_ptr_array_add(baseline->findings, old);
	return true;
}

/* Of two functions with one name, the first has the most steps, and counts. */
static bool add_coverage(struct baseline *baseline, json_object *object)
{
	g_autoptr(GArray) offsets = offsets_of(object);
	struct coverage coverage = { 0 };
	g_autofree char *key = NULL;

	if (!offsets || !unskew_input_count(unskew_input_member(object, "size"), &coverage.size))
		return false;
	key = key_of(text_of(object, "dso"), text_of(object, "function"));
	if (g_hash_table_contains(baseline->coverage, key))
		return true;
	coverage.offsets = g_steal_pointer(&offsets);
	g_hash_table_insert(baseline->coverage, g_steal_pointer(&key),
			    g_memdup2(&coverage, sizeof(coverage)));
	return true;
}

static bool add_all(struct baseline *baseline, json_object *top, const char *name,
		    bool (*add)(struct baseline *baseline, json_object *object), GError **error)
{
	json_object *list = unskew_input_typed(top, name, json_type_array);

	if (!list)
		return unskew_fail(error, "it has no \"%s\"; " CURE, name);
	for (size_t i = 0; i < json_object_array_length(list); i++)
		if (!add(baseline, json_object_array_get_idx(list, i)))
			return unskew_fail(error, "%s[%zu] has a bad or missing member; " CURE,
					   name, i);
	return true;
}

static void free_finding(void *data)
{
	struct old_finding *old = data;

	g_free(old->key);
	g_free(old->function);
	g_free(old->dso);
	g_free(old->kind);
	g_array_unref(old->offsets);
	g_free(old);
}

struct baseline *unskew_baseline_read(const char *path, GError **error)
{
	g_autoptr(json_object) top = unskew_input_json(path, error);
	struct baseline *baseline;

	if (*error)
		return NULL;
	baseline = g_new0(struct baseline, 1);
	baseline->findings = g_ptr_array_new_with_free_func(free_finding);
	baseline->coverage =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, unskew_coverage_free);
	if (add_all(baseline, top, "findings", add_finding, error) &&
	    add_all(baseline, top, "coverage", add_coverage, error))
		return baseline;
	g_prefix_error(error, "%s is no baseline: ", path);
	unskew_baseline_free(baseline);
	return NULL;
}

void unskew_baseline_free(struct baseline *baseline)
{
	g_ptr_array_unref(baseline->findings);
	g_hash_table_unref(baseline->coverage);
	g_free(baseline);
}

/* Whether @other checked a place at fault. Offsets mean nothing once a function has changed. */
static bool covers(const struct coverage *other, const struct coverage *own, const GArray *faulty)
{
	if (!other || !own)
		return false;
	if (other->size != own->size)
		return other->offsets->len >=
		       MIN(own->offsets->len, other->instructions ?: UINT32_MAX);
	for (guint i = 0; i < faulty->len; i++)
		if (unskew_coverage_has(other, offset_at(faulty, i)))
			return true;
	return false;
}

/* One bad rule makes the kernel's unwinder stop or go astray, by what the stack happens to hold. */
static bool same_fault(const char *a, const char *b)
{
	return !strcmp(a, b) || (g_str_has_prefix(a, "kernel-") && g_str_has_prefix(b, "kernel-"));
}

static void place_finding(struct baseline *baseline, struct finding *finding)
{
	g_autofree char *key = key_now(finding->function);

	finding->novelty = NOVELTY_NEW;
	finding->baseline_covered = covers(g_hash_table_lookup(baseline->coverage, key),
					   finding->function, finding->offsets);
	for (guint i = 0; i < baseline->findings->len; i++) {
		struct old_finding *old = baseline->findings->pdata[i];

		if (strcmp(old->key, key) ||
		    !same_fault(old->kind, unskew_fault_names[finding->example->kind]))
			continue;
		if (finding->by_design || !old->by_design)
			finding->novelty = NOVELTY_KNOWN;
		old->fate = FATE_REMAINS;
	}
}

static int new_first(const void *a, const void *b)
{
	return COMPARE((*(struct finding *const *)a)->novelty,
		       (*(struct finding *const *)b)->novelty);
}

void unskew_baseline_compare(struct baseline *baseline, struct findings *findings)
{
	g_autoptr(GHashTable) now = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = findings->coverage->len; i--;)
		g_hash_table_insert(now, key_now(findings->coverage->pdata[i]),
				    findings->coverage->pdata[i]);
	for (guint i = 0; i < baseline->findings->len; i++) {
		struct old_finding *old = baseline->findings->pdata[i];
		bool sampled = covers(g_hash_table_lookup(now, old->key),
				      g_hash_table_lookup(baseline->coverage, old->key),
				      old->offsets);

		old->fate = sampled ? FATE_FIXED : FATE_NOT_SAMPLED;
	}
	/* One that is by design may be in the baseline too, and has not been fixed. */
	for (guint i = 0; i < findings_count(findings, true); i++)
		place_finding(baseline, finding_at(findings, i));
	g_ptr_array_sort(findings->list, new_first);
}
