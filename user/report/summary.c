// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/append.h"
#include "report/call_tree.h"
#include "report/data_source.h"
#include "report/near_names.h"
#include "report/summary.h"

#define HOT_ADDRESSES 10
#define BINARY_WIDTH 24
#define MAX_CELL_WIDTH 60
/* A tree's further branches are summed below this share of its function. */
#define LEAST_BRANCH 0.01

/* One table, for one event. */
struct section {
	const struct table *table;
	const struct profile_event *event;
	struct event_rows sums;
	u64 whole; /* the weight that is 100% */
	bool has_verdicts;
};

void unskew_summary_init(struct summary *summary, const struct report_options *options)
{
	const struct sort_keys by_function = { { KEY_DSO, KEY_SYMBOL }, 2 };

	summary->options = options;
	unskew_table_init(&summary->table, options->keys.nr ? options->keys : by_function,
			  options->graphs);
	unskew_table_init(&summary->sources, (struct sort_keys){ { KEY_MEM }, 1 }, false);
	unskew_table_init(&summary->addresses, (struct sort_keys){ { KEY_ADDRESS }, 1 }, false);
}

void unskew_summary_clear(struct summary *summary)
{
	unskew_table_clear(&summary->table);
	unskew_table_clear(&summary->sources);
	unskew_table_clear(&summary->addresses);
}

void unskew_summary_add(struct summary *summary, const struct decoder *decoder)
{
	const struct data_access *data = &decoder->record->sample.data;

	unskew_table_add(&summary->table, decoder);
	if (summary->options->keys.nr || !decoder->evidence.event->data)
		return;
	if (unskew_data_source_is_known(data->source))
		unskew_table_add(&summary->sources, decoder);
	if (data->address)
		unskew_table_add(&summary->addresses, decoder);
}

static void append_fact(GString *out, const char *name, const char *value)
{
	if (!value || !*value)
		return;
	g_string_append_printf(out, "# %-9s ", name);
	unskew_text_append(out, value, "");
	g_string_append(out, "\n");
}

static void append_header(GString *out, const struct decoder *decoder)
{
	const struct capture_info *info = &decoder->reader->info;
	const struct totals *totals = &decoder->totals;
	const u64 *losses = totals->losses;
	g_autofree char *counted = unskew_pmu_time_describe(&totals->pmu_time);

	append_fact(out, "Label:", info->label);
	append_fact(out, "Command:", info->command);
	append_fact(out, "CPU:", info->cpu_name);
	append_fact(out, "Kernel:", info->kernel_release);
	g_string_append_printf(
		out,
		"# Samples:  %" PRIu64 "; %" PRIu64 " lost (%.1f%%), throttled %" PRIu64
		" times, %" PRIu64 " damaged parts\n",
		decoder->number, losses[LOSS_SAMPLES],
		percent(losses[LOSS_SAMPLES], losses[LOSS_SAMPLES] + decoder->number),
		losses[LOSS_THROTTLES], losses[LOSS_CHUNKS]);
	append_fact(out, "Counter:", totals->samples ? NULL : counted);
	append_fact(out, "Filter:", decoder->options->filter.description);
	if (decoder->options->filter.description)
		g_string_append_printf(out,
				       "# Kept:     %" PRIu64
				       " samples, of which all below is said\n",
				       totals->samples);
	if (decoder->options->method == METHOD_BEST)
		g_string_append_printf(
			out, "# Proved:   %.1f%% of the stacks are exact and reach the root\n",
			percent(totals->exact_to_root, totals->samples));
	g_string_append(out, "# Ends:    ");
	for (int end = END_ROOT; end < NR_ENDS; end++)
		if (totals->ends[end] || end == END_ROOT)
			g_string_append_printf(out, "%s %s %.1f%%", end == END_ROOT ? "" : ",",
					       unskew_end_names[end],
					       percent(totals->ends[end], totals->samples));
	g_string_append(out, "\n");
}

static void measure_cells(const struct section *section, guint nr_rows, int *widths,
			  const char *const *titles)
{
	const struct sort_keys *keys = &section->table->keys;

	for (u32 k = 0; k < keys->nr; k++) {
		widths[k] = (int)strlen(titles[k]);
		for (guint i = 0; i < nr_rows; i++) {
			const struct row *row = section->sums.rows->pdata[i];

			widths[k] = MAX(widths[k],
					(int)MIN(g_utf8_strlen(row->cells[k], -1), MAX_CELL_WIDTH));
		}
		if (keys->list[k] == KEY_DSO)
			widths[k] = BINARY_WIDTH;
	}
}

static void append_cells(GString *out, const char *const *cells, const int *widths, u32 count)
{
	append_literal(out, "  ");
	for (u32 k = 0; k + 1 < count; k++)
		g_string_append_printf(out, "%s%*s ", cells[k],
				       (int)MAX(widths[k] - g_utf8_strlen(cells[k], -1), 0), "");
	g_string_append_printf(out, "%s\n", cells[count - 1]);
}

static struct call_tree tree_of(const struct section *section, const struct row *row, bool callees)
{
	return (struct call_tree){ section->table, section->event, row, section->whole,
				   .callees = callees };
}

static void append_graph(GString *out, const struct section *section, const struct row *row,
			 const struct report_options *options)
{
	struct call_tree tree = tree_of(section, row, options->graphs == GRAPHS_OF_CALLEES);

	tree.self_only = !options->by_inclusive && !tree.callees;
	tree.least_share = options->graph_limit / 100;
	if (percent(tree.self_only ? row->self : row->inclusive, section->whole) <
	    options->graph_limit)
		return;
	unskew_call_tree_append(out, &tree);
	append_literal(out, "\n");
}

static void append_rows(GString *out, const struct section *section, guint count,
			const struct report_options *options)
{
	static const char *const all_titles[NR_KEYS] = {
		[KEY_COMM] = "Thread",
		[KEY_PID] = "PID",
		[KEY_TID] = "TID",
		[KEY_DSO] = "Binary",
		[KEY_SYMBOL] = "Function",
		[KEY_SRCLINE] = "Line",
		[KEY_VERDICT] = "Verdict",
		[KEY_END] = "End",
		[KEY_CPU] = "CPU",
		[KEY_MEM] = "Data source",
		[KEY_ADDRESS] = "Data address",
	};
	const struct sort_keys *keys = &section->table->keys;
	bool has_latency = section->sums.has_latency;
	const char *titles[NR_KEYS] = { "" };
	int widths[NR_KEYS];

	for (u32 k = 0; k < keys->nr; k++)
		titles[k] = all_titles[keys->list[k]];
	measure_cells(section, count, widths, titles);
	g_string_append_printf(out, "#\n#%8s %10s %9s%s", "Self", "Inclusive", "Samples",
			       has_latency ? "  Latency" : "");
	append_cells(out, titles, widths, keys->nr);
	for (guint i = 0; i < count; i++) {
		const struct row *row = section->sums.rows->pdata[i];
		double self = percent(row->self, section->whole);
		double inclusive = percent(row->inclusive, section->whole);

		if ((options->by_inclusive ? inclusive : self) < options->percent_limit)
			break;
		g_string_append_printf(out, "%8.2f%% %9.2f%% %9" PRIu64, self, inclusive,
				       row->samples);
		if (has_latency && !row->samples)
			g_string_append_printf(out, " %8s", "-");
		else if (has_latency)
			g_string_append_printf(out, " %8.1f",
					       (double)row->latency / (double)row->samples);
		append_cells(out, (const char *const *)row->cells, widths, keys->nr);
		if (options->graphs && section->table->has_stacks)
			append_graph(out, section, row, options);
	}
}

/* One tree for each binary that has a function of that name. */
static void append_trees(GString *out, const struct section *section, const char *label,
			 bool callees, const struct report_options *options)
{
	for (guint i = 0; label && i < section->sums.rows->len; i++) {
		struct call_tree tree = tree_of(section, section->sums.rows->pdata[i], callees);

		if (tree.row->key.name != label)
			continue;
		tree.shows_row = true;
		tree.has_verdicts = section->has_verdicts;
		tree.share_of_row = !options->has_limit;
		tree.least_share = options->has_limit ? options->percent_limit / 100 : LEAST_BRANCH;
		g_string_append_printf(out, "#\n#%8s %10s %9s%s  %s\n", "Self", "Inclusive",
				       "Samples", section->has_verdicts ? "   Exact" : "",
				       callees ? "Function, and below it its callees" :
						 "Function, and below it its callers");
		unskew_call_tree_append(out, &tree);
	}
}

static void append_data(GString *out, const struct table *table, const struct section *of,
			guint most, const struct report_options *options)
{
	struct section section = { table, unskew_profile_event(&table->profile, of->event->name),
				   .whole = of->whole };

	if (!section.event)
		return;
	section.sums = unskew_table_rows(table, section.event, false);
	append_rows(out, &section, MIN(section.sums.rows->len, most), options);
	if (section.sums.rows->len > most)
		g_string_append_printf(out, "# and %u more; --sort addr lists them all\n",
				       section.sums.rows->len - most);
	g_ptr_array_unref(section.sums.rows);
}

static void append_event_facts(GString *out, const struct section *section,
			       const struct decoder *decoder)
{
	struct pmu_time time = totals_time_of(&decoder->totals, section->event->index);
	g_autofree char *counted = unskew_pmu_time_describe(&time);
	const struct event_rows *sums = &section->sums;

	g_string_append(out, "#\n");
	append_fact(out, "Event:", section->event->name);
	append_fact(out, "Counter:", counted);
	g_string_append_printf(out, "# Weight:   %" PRIu64 " events in %" PRIu64 " samples",
			       sums->weight, sums->samples);
	if (section->whole != sums->weight)
		g_string_append_printf(out,
				       "; the shares are of all %" PRIu64
				       ", unless --percentage relative",
				       section->whole);
	append_literal(out, "\n# Verdicts:");
	if (!section->has_verdicts)
		g_string_append_printf(out, " none, for the single view '%s'",
				       unskew_method_names[decoder->options->method]);
	for (int verdict = 0; section->has_verdicts && verdict < VERDICT_NONE; verdict++)
		g_string_append_printf(out, "%s %s %.1f%%", verdict ? "," : "",
				       unskew_verdict_names[verdict],
				       percent(sums->weight_by_verdict[verdict], sums->weight));
	g_string_append(out, "\n");
}

static void append_event(GString *out, const struct summary *summary, const struct decoder *decoder,
			 const struct profile_event *event, GPtrArray *labels)
{
	const struct report_options *options = summary->options;
	struct section section = {
		&summary->table,
		event,
		unskew_table_rows(&summary->table, event, options->by_inclusive),
		.has_verdicts = decoder->options->method == METHOD_BEST,
	};
	GPtrArray *rows = section.sums.rows;

	section.whole = section.sums.weight;
	if (!options->relative)
		section.whole += unskew_sieve_weight_left_out(&decoder->sieve, event->name);
	append_event_facts(out, &section, decoder);
	if (options->callers || options->callees) {
		append_trees(out, &section, options->callers, false, options);
		append_trees(out, &section, options->callees, true, options);
		for (guint i = 0; i < rows->len; i++)
			g_ptr_array_add(labels, (void *)((struct row *)rows->pdata[i])->key.name);
	} else {
		append_rows(out, &section, rows->len, options);
		append_data(out, &summary->sources, &section, G_MAXUINT, options);
		append_data(out, &summary->addresses, &section, HOT_ADDRESSES, options);
	}
	g_ptr_array_unref(rows);
}

static bool is_among(const char *label, GPtrArray *labels, GError **error)
{
	return !label || g_ptr_array_find(labels, label, NULL) ||
	       unskew_fail_with_near_names("no stack has the function", label, labels, error);
}

bool unskew_summary_text(GString *out, const struct summary *summary, const struct decoder *decoder,
			 GError **error)
{
	g_autoptr(GPtrArray) labels = g_ptr_array_new();

	append_header(out, decoder);
	for (guint i = 0; i < summary->table.profile.events->len; i++)
		append_event(out, summary, decoder, summary->table.profile.events->pdata[i],
			     labels);
	return is_among(summary->options->callers, labels, error) &&
	       is_among(summary->options->callees, labels, error);
}
