/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The cost of each instruction of a function, in columns: one for each capture, event or level.
 * It keeps copies of all that it shows, and so outlives the decoders that fed it.
 */
#ifndef UNSKEW_REPORT_ANNOTATION_H
#define UNSKEW_REPORT_ANNOTATION_H

#include "base/units.h"
#include "decode/decoder.h"
#include "decode/label.h"

struct cost {
	u64 samples;
	u64 weight;
	u64 exact; /* samples with such a stack; counted only for a whole function */
};

struct annotation_column {
	const char *title;
	const char *event;
	u32 precise;
	struct cost all; /* in any function */
};

struct annotated_line {
	u64 offset; /* from the function's start */
	u32 length;
	char *text; /* NULL where there is no code */
	const char *file; /* these two may be NULL */
	const char *inlined; /* the innermost function that was inlined here */
	u32 line;
	GArray *costs; /* see cost_in() */
};

struct annotated_function {
	const char *label;
	const char *dso;
	u64 start;
	GTree *lines; /* of struct annotated_line, by offset */
	GArray *costs;
};

struct annotation {
	const char *symbol; /* the only label that is wanted, or NULL */
	GArray *columns;
	GPtrArray *functions;
	GHashTable *by_identity;
	GHashTable *by_function; /* for the current capture */
	GHashTable *other_labels; /* how many samples each has */
	u32 captures;
};

/* With no @symbol, it gathers every function. */
void unskew_annotation_init(struct annotation *annotation, const char *symbol);
void unskew_annotation_clear(struct annotation *annotation);
/* Returns its index. Several captures may feed one column. */
u32 unskew_annotation_add_column(struct annotation *annotation, const char *title,
				 const struct event_info *event);
/* The column of the current sample's event, among those from @first on. It is added if it is new. */
u32 unskew_annotation_column_for(struct annotation *annotation, u32 first, const char *title,
				 const struct decoder *decoder);
/* Charges the current sample to its instruction, in @column. */
void unskew_annotation_add(struct annotation *annotation, const struct decoder *decoder,
			   u32 column);
/*
 * Call it before each decoder is closed. Functions with @least_percent of some column get all of
 * their instructions and source lines, and the others keep only the sampled instructions.
 */
void unskew_annotation_end_capture(struct annotation *annotation, double least_percent);
/* The functions with @label, or with NULL all of them, the hottest first. */
GPtrArray *unskew_annotation_find(const struct annotation *annotation, const char *label);
/* An empty tree for a function's @lines. With no @release, it only borrows them. */
GTree *unskew_annotated_lines_new(GDestroyNotify release);

/* Source files are read under @symfs, which may be NULL. */
void unskew_annotation_text(GString *out, const struct annotation *annotation,
			    const struct annotated_function *function, const char *symfs);
/* Adds the members "functions", and "columns", by which each function's arrays are indexed. */
void unskew_annotation_json(GString *out, const struct annotation *annotation,
			    const GPtrArray *functions);

static inline struct annotation_column *annotation_column(const struct annotation *annotation,
							  u32 index)
{
	return &g_array_index(annotation->columns, struct annotation_column, index);
}

static inline struct cost cost_in(const GArray *costs, u32 column)
{
	return column < costs->len ? g_array_index(costs, struct cost, column) : (struct cost){};
}

#endif
