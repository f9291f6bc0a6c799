// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/append.h"
#include "report/annotation.h"

#define COLUMN_WIDTH 15

struct listing {
	GString *out;
	const struct annotation *annotation;
	const struct annotated_function *function;
	const char *symfs;
	GHashTable *files; /* the lines of each source file; none if it cannot be read */
	const struct annotated_line *last; /* that had a source line */
};

static char **lines_of(struct listing *listing, const char *file)
{
	char **lines = g_hash_table_lookup(listing->files, file);
	g_autofree char *path = NULL;
	g_autofree char *text = NULL;

	if (lines)
		return lines;
	path = g_build_filename(listing->symfs ?: "", file, NULL);
	/* The debug information may name anything, and reading a FIFO would block. */
	if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
		g_file_get_contents(path, &text, NULL, NULL);
	lines = g_strsplit(text ?: "", "\n", -1);
	g_hash_table_insert(listing->files, (void *)file, lines);
	return lines;
}

static void append_source(struct listing *listing, const struct annotated_line *line)
{
	const struct annotated_line *last = listing->last;
	GString *out = listing->out;
	char **lines;

	if (!line->file || !line->line ||
	    (last && last->file == line->file && last->line == line->line))
		return;
	listing->last = line;
	g_string_append_printf(out, "#%*s",
			       (int)(COLUMN_WIDTH * listing->annotation->columns->len) + 1, "");
	unskew_text_append(out, file_name(line->file), "");
	g_string_append_printf(out, ":%u", line->line);
	if (line->inlined) {
		append_literal(out, " (");
		unskew_text_append(out, line->inlined, "");
		append_literal(out, ", inlined)");
	}
	lines = lines_of(listing, line->file);
	if (line->line <= g_strv_length(lines)) {
		append_literal(out, "  ");
		unskew_text_append(out, g_strstrip(g_strdelimit(lines[line->line - 1], "\t", ' ')),
				   "");
	}
	append_literal(out, "\n");
}

static gboolean append_line(void *key G_GNUC_UNUSED, void *value, void *data)
{
	struct listing *listing = data;
	const struct annotated_line *line = value;
	GString *out = listing->out;

	append_source(listing, line);
	for (u32 i = 0; i < listing->annotation->columns->len; i++) {
		struct cost cost = cost_in(line->costs, i);

		if (cost.samples)
			g_string_append_printf(out, " %6.2f%% %6" PRIu64,
					       percent(cost.weight,
						       cost_in(listing->function->costs, i).weight),
					       cost.samples);
		else
			g_string_append_printf(out, "%*s", COLUMN_WIDTH, "");
	}
	g_string_append_printf(out, "  %8" PRIx64 ":  ", listing->function->start + line->offset);
	unskew_text_append(out, line->text ?: "(no code)", "");
	append_literal(out, "\n");
	return FALSE;
}

static void append_legend(GString *out, const struct annotation *annotation,
			  const struct annotated_function *function)
{
	for (u32 i = 0; i < annotation->columns->len; i++) {
		const struct annotation_column *column = annotation_column(annotation, i);
		struct cost cost = cost_in(function->costs, i);

		g_string_append_printf(out, "# [%u] ", i + 1);
		unskew_text_append(out, column->title, "");
		append_literal(out, ", ");
		unskew_text_append(out, column->event, "");
		g_string_append_printf(out,
				       ": %" PRIu64 " samples, %.2f%% of the event; %" PRIu64
				       " have an exact stack\n",
				       cost.samples, percent(cost.weight, column->all.weight),
				       cost.exact);
	}
	append_literal(out, "#\n#");
	for (u32 i = 0; i < annotation->columns->len; i++) {
		g_autofree char *title = g_strdup_printf("[%u] precise %u", i + 1,
							 annotation_column(annotation, i)->precise);

		g_string_append_printf(out, "%*s", COLUMN_WIDTH - !i, title);
	}
	append_literal(out, "   Address   Instruction\n");
}

void unskew_annotation_text(GString *out, const struct annotation *annotation,
			    const struct annotated_function *function, const char *symfs)
{
	g_autoptr(GHashTable) files =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_strfreev);
	struct listing listing = { out, annotation, function, symfs, files, NULL };

	append_literal(out, "# ");
	unskew_text_append(out, function->label, "");
	append_literal(out, " in ");
	unskew_text_append(out, function->dso, "");
	append_literal(out, "\n");
	append_legend(out, annotation, function);
	g_tree_foreach(function->lines, append_line, &listing);
}
