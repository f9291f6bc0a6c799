// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/flame.h"
#include "report/json.h"
#include "report/page.h"
#include "report/profile.h"

EMBED(flame_body, "report/pages/flame.html");
EMBED(flame_script, "report/pages/flame.js");

/*
 * Adds perf's view of the sample, which is made in @view. Its weights stand, in the order of the
 * verdicts, for: the same as the repaired stack, short of it, another, or not known.
 */
static void add_perf_view(struct profile *profile, struct decoder *decoder, struct stack *view)
{
	const struct stack *repaired = &decoder->stack;
	enum verdict column;
	u32 common;

	if (decoder->record->sample.flags & SAMPLE_SYNTHESIZED)
		unskew_stack_copy(view, repaired);
	else
		unskew_reconcile(&decoder->reconciler, METHOD_NAIVE, view);
	common = unskew_stack_common(view, repaired);
	if (common < view->nr)
		column = common == repaired->nr && repaired->end != END_ROOT ? VERDICT_NONE :
									       VERDICT_SPLICED;
	else
		column = common < repaired->nr ? VERDICT_CHECKED : VERDICT_EXACT;
	unskew_profile_add_stack(profile, decoder, view, column);
}

static u64 index_of(GHashTable *indexes, GPtrArray *names, const char *name)
{
	void *index;

	if (g_hash_table_lookup_extended(indexes, name, NULL, &index))
		return GPOINTER_TO_UINT(index);
	g_hash_table_insert(indexes, (void *)name, GUINT_TO_POINTER(names->len));
	g_ptr_array_add(names, (void *)name);
	return names->len - 1;
}

/* Depth first, as rows of depth, name, binary, and for a leaf its samples and weight by verdict. */
static void append_tree(GString *out, const char *key, const struct profile *profile)
{
	g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	const struct profile_node *node = &profile->root;
	u32 depth = 0;

	unskew_json_open(out, key, '{');
	unskew_json_open(out, "nodes", '[');
	while ((node = unskew_profile_next(&profile->root, node, &depth))) {
		unskew_json_open(out, NULL, '[');
		unskew_json_count(out, NULL, depth);
		unskew_json_count(out, NULL, index_of(indexes, names, node->name));
		unskew_json_count(out, NULL, index_of(indexes, names, node->dso));
		if (node->samples)
			unskew_json_count(out, NULL, node->samples);
		for (int verdict = 0; node->samples && verdict < NR_VERDICTS; verdict++)
			unskew_json_count(out, NULL, node->weight[verdict]);
		json_close(out, ']');
	}
	json_close(out, ']');
	unskew_json_open(out, "names", '[');
	for (guint i = 0; i < names->len; i++)
		unskew_json_text(out, NULL, names->pdata[i]);
	g_string_append(out, "]}");
}

static void write_page(FILE *file, const struct decoder *decoder, const struct profile *repaired,
		       const struct profile *as_perf)
{
	g_autoptr(GString) data = g_string_new("{");

	unskew_json_machine(data, &decoder->reader->info);
	unskew_json_text(data, "method", unskew_method_names[decoder->options->method]);
	unskew_json_count(data, "samples", decoder->totals.samples);
	unskew_json_count(data, "exact_to_root", decoder->totals.exact_to_root);
	unskew_json_count(data, "lost", decoder->totals.losses[LOSS_SAMPLES]);
	unskew_json_count(data, "throttled", decoder->totals.losses[LOSS_THROTTLES]);
	unskew_json_count(data, "damaged", decoder->totals.losses[LOSS_CHUNKS]);
	unskew_json_pmu_time(data, &decoder->totals.pmu_time);
	append_tree(data, "repaired", repaired);
	append_tree(data, "perf", as_perf);
	json_close(data, '}');
	unskew_page_write(file, "unskew report", flame_body, data, flame_script);
}

void unskew_flame_write(FILE *file, struct decoder *decoder, GError **error)
{
	struct profile repaired, as_perf;
	struct stack view = { 0 };

	unskew_profile_init(&repaired);
	unskew_profile_init(&as_perf);
	while (unskew_decoder_next(decoder, error)) {
		unskew_profile_add(&repaired, decoder);
		add_perf_view(&as_perf, decoder, &view);
	}
	write_page(file, decoder, &repaired, &as_perf);
	unskew_stack_clear(&view);
	unskew_profile_clear(&as_perf);
	unskew_profile_clear(&repaired);
}
