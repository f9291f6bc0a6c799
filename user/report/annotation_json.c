// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/annotation.h"
#include "report/json.h"

static void append_costs(GString *out, const struct annotation *annotation, const GArray *costs)
{
	unskew_json_open(out, "samples", '[');
	for (u32 i = 0; i < annotation->columns->len; i++)
		unskew_json_count(out, NULL, cost_in(costs, i).samples);
	json_close(out, ']');
	unskew_json_open(out, "weight", '[');
	for (u32 i = 0; i < annotation->columns->len; i++)
		unskew_json_count(out, NULL, cost_in(costs, i).weight);
	json_close(out, ']');
}

static void append_line(GString *out, const struct annotation *annotation,
			const struct annotated_function *function,
			const struct annotated_line *line)
{
	unskew_json_open(out, NULL, '{');
	unskew_json_hex(out, "address", function->start + line->offset);
	unskew_json_count(out, "offset", line->offset);
	unskew_json_text(out, "text", line->text);
	if (line->file) {
		unskew_json_text(out, "file", line->file);
		unskew_json_count(out, "line", line->line);
	}
	if (line->inlined)
		unskew_json_text(out, "inlined", line->inlined);
	append_costs(out, annotation, line->costs);
	json_close(out, '}');
}

static void append_columns(GString *out, const struct annotation *annotation)
{
	unskew_json_open(out, "columns", '[');
	for (u32 i = 0; i < annotation->columns->len; i++) {
		const struct annotation_column *column = annotation_column(annotation, i);

		unskew_json_open(out, NULL, '{');
		unskew_json_text(out, "title", column->title);
		unskew_json_text(out, "event", column->event);
		unskew_json_count(out, "precise", column->precise);
		unskew_json_count(out, "samples", column->all.samples);
		unskew_json_count(out, "weight", column->all.weight);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void append_function(GString *out, const struct annotation *annotation,
			    const struct annotated_function *function)
{
	unskew_json_open(out, NULL, '{');
	unskew_json_text(out, "symbol", function->label);
	unskew_json_text(out, "dso", function->dso);
	append_costs(out, annotation, function->costs);
	unskew_json_open(out, "exact", '[');
	for (u32 i = 0; i < annotation->columns->len; i++)
		unskew_json_count(out, NULL, cost_in(function->costs, i).exact);
	json_close(out, ']');
	unskew_json_open(out, "instructions", '[');
	for (GTreeNode *node = g_tree_node_first(function->lines); node;
	     node = g_tree_node_next(node))
		append_line(out, annotation, function, g_tree_node_value(node));
	g_string_append(out, "]}");
}

void unskew_annotation_json(GString *out, const struct annotation *annotation,
			    const GPtrArray *functions)
{
	append_columns(out, annotation);
	unskew_json_open(out, "functions", '[');
	for (guint i = 0; i < functions->len; i++)
		append_function(out, annotation, functions->pdata[i]);
	json_close(out, ']');
}
