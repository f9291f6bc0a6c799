// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sorted.h"
#include "check/baseline.h"
#include "check/input.h"
#include "decode/label.h"

#define CURE "make one with 'unskew check --json'"

struct reading {
	struct baseline *baseline;
	u32 sides;
};

char *unskew_baseline_key(const char *dso, const char *function)
{
	return g_strconcat(file_name(dso), "/", function, NULL);
}

static void clear_version(void *version)
{
	g_array_unref(((struct version *)version)->offsets);
}

GHashTable *unskew_versions_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
				     (GDestroyNotify)g_array_unref);
}

void unskew_versions_add(GHashTable *versions, char *key, const struct version *version)
{
	GArray *list = g_hash_table_lookup(versions, key);

	if (list) {
		g_free(key);
	} else {
		list = g_array_new(FALSE, FALSE, sizeof(*version));
		g_array_set_clear_func(list, clear_version);
		g_hash_table_insert(versions, key, list);
	}
	g_array_append_vals(list, version, 1);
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

static bool read_optional(json_object *object, const char *name, u64 *address)
{
	json_object *member = unskew_input_member(object, name);

	return !member || unskew_input_address(member, address);
}

static bool add_finding(const struct reading *reading, json_object *object)
{
	g_autoptr(GArray) offsets = text_of(object, "kind") ? offsets_of(object) : NULL;
	struct old_finding *old;
	u64 start = 0, digest = 0;

	if (!offsets || !read_optional(object, "start", &start) ||
	    !read_optional(object, "digest", &digest))
		return false;
	if (!(reading->sides & BIT(is_kernel_address(start) ? SIDE_KERNEL : SIDE_USER)))
		return true;
	old = g_new0(struct old_finding, 1);
	old->function = g_strdup(text_of(object, "function"));
	old->dso = g_strdup(text_of(object, "dso"));
	old->kind = g_strdup(text_of(object, "kind"));
	old->key = unskew_baseline_key(old->dso, old->function);
	old->digest = digest;
	old->offsets = g_steal_pointer(&offsets);
	old->by_design = text_of(object, "by_design");
	g_ptr_array_add(reading->baseline->findings, old);
	return true;
}

static bool add_coverage(const struct reading *reading, json_object *object)
{
	g_autoptr(GArray) offsets = offsets_of(object);
	struct version version = { 0 };

	if (!offsets || !unskew_input_count(unskew_input_member(object, "size"), &version.size) ||
	    !read_optional(object, "digest", &version.digest))
		return false;
	version.offsets = g_steal_pointer(&offsets);
	unskew_versions_add(
		reading->baseline->versions,
		unskew_baseline_key(text_of(object, "dso"), text_of(object, "function")), &version);
	return true;
}

static bool add_all(const struct reading *reading, json_object *top, const char *name,
		    bool (*add)(const struct reading *reading, json_object *object), GError **error)
{
	json_object *list = unskew_input_typed(top, name, json_type_array);

	if (!list)
		return unskew_fail(error, "it has no \"%s\"; " CURE, name);
	for (size_t i = 0; i < json_object_array_length(list); i++)
		if (!add(reading, json_object_array_get_idx(list, i)))
			return unskew_fail(error, "%s[%zu] has a bad or missing member; " CURE,
					   name, i);
	return true;
}

static bool read_ends(struct baseline *baseline, json_object *top, GError **error)
{
	for (int side = 0; side < NR_SIDES; side++) {
		json_object *object = unskew_input_member(unskew_input_member(top, "early_ends"),
							  unskew_side_names[side]);
		struct early_ends *ends = &baseline->ends[side];

		if (object &&
		    (!unskew_input_count(unskew_input_member(object, "stacks"), &ends->stacks) ||
		     !unskew_input_count(unskew_input_member(object, "early"), &ends->early) ||
		     ends->early > ends->stacks))
			return unskew_fail(error,
					   "early_ends.%s has a bad or missing member; " CURE,
					   unskew_side_names[side]);
	}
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

struct baseline *unskew_baseline_read(const char *path, u32 sides, GError **error)
{
	g_autoptr(json_object) top = unskew_input_json(path, error);
	struct reading reading = { .sides = sides };

	if (*error)
		return NULL;
	reading.baseline = g_new0(struct baseline, 1);
	reading.baseline->findings = g_ptr_array_new_with_free_func(free_finding);
	reading.baseline->versions = unskew_versions_new();
	if (add_all(&reading, top, "findings", add_finding, error) &&
	    add_all(&reading, top, "coverage", add_coverage, error) &&
	    read_ends(reading.baseline, top, error))
		return reading.baseline;
	g_prefix_error(error, "%s is no baseline: ", path);
	unskew_baseline_free(reading.baseline);
	return NULL;
}

void unskew_baseline_free(struct baseline *baseline)
{
	g_ptr_array_unref(baseline->findings);
	g_hash_table_unref(baseline->versions);
	g_free(baseline);
}
