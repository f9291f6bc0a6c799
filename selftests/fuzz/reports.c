// SPDX-License-Identifier: GPL-2.0-only
#include "reports.h"

/* Their number is odd, since the choice is a file's size and so mostly a multiple of 8. */
static const struct report_options tables[] = {
	{},
	{ .graphs = GRAPHS_OF_CALLERS, .by_inclusive = true },
	{ .graphs = GRAPHS_OF_CALLEES, .keys = { { KEY_COMM, KEY_DSO, KEY_SRCLINE }, 3 } },
	{ .keys = { { KEY_MEM, KEY_ADDRESS, KEY_SYMBOL }, 3 } },
	{ .keys = { { KEY_PID, KEY_TID, KEY_CPU, KEY_VERDICT, KEY_END }, 5 } },
};

void reports_init(struct reports *reports, size_t choice)
{
	reports->options = tables[choice % ARRAY_SIZE(tables)];
	unskew_summary_init(&reports->summary, &reports->options);
	unskew_annotation_init(&reports->annotation, NULL);
}

void reports_add(struct reports *reports, const struct decoder *decoder)
{
	struct annotation *annotation = &reports->annotation;

	unskew_summary_add(&reports->summary, decoder);
	unskew_annotation_add(annotation, decoder,
			      unskew_annotation_column_for(annotation, 0, "input", decoder));
}

void reports_finish(struct reports *reports, const struct decoder *decoder)
{
	struct annotation *annotation = &reports->annotation;
	g_autoptr(GString) out = g_string_new(NULL);
	g_autoptr(GPtrArray) functions = NULL;

	unskew_summary_text(out, &reports->summary, decoder, NULL);
	unskew_summary_clear(&reports->summary);
	unskew_annotation_end_capture(annotation, 0);
	functions = unskew_annotation_find(annotation, NULL);
	/* Like the command, this shows the hottest. */
	if (functions->len) {
		unskew_annotation_text(out, annotation, functions->pdata[0], "/dev/null");
		g_ptr_array_set_size(functions, 1);
		unskew_annotation_json(out, annotation, functions);
	}
	unskew_annotation_clear(annotation);
}
