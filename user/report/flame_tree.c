// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A tree is kept as rows in depth-first order, beside running sums of the leaves' costs. All that a
 * frame calls is then one range of rows, and its cost is the difference of two sums. That makes it
 * cheap to write the trees again and again, ever more folded, until they fit.
 */
#include <math.h>

#include "report/flame_tree.h"
#include "report/json.h"

#define MAX_BYTES 9000000
/* Rows at depth 0 are events, and at depth 1 threads. */
#define FRAME_DEPTH 2
#define NO_LABEL G_MAXUINT32

/* The last is about one pixel of a wide screen. What can be seen is kept, whatever its size. */
static const double least_shares[] = { 0, 1e-6, 2e-6, 5e-6, 1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4 };

struct label {
	const char *name; /* NULL for the frame that stands for folded ones */
	const char *dso;
	u32 index;
};

struct cost {
	u64 samples;
	u64 weight[NR_VERDICTS];
};

struct row {
	u32 label;
	u32 depth;
	u32 end; /* the first row that is not this one's callee, direct or not */
	u32 sum; /* that of all rows before it */
};

/* Of the stacks that have a call, or with NO_LABEL as the caller, a function. */
struct tally {
	u32 caller;
	u32 callee;
	u32 counted_to; /* a stack counts once, so a recursion before this row adds nothing */
	u64 weight;
	u64 self;
	u64 self_samples;
};

struct tree {
	const char *view;
	GArray *rows; /* and one more, whose sum is that of them all */
	GArray *sums; /* of struct cost */
	GPtrArray *tallies;
};

struct flame_forest {
	GArray *trees;
	GPtrArray *labels;
	GHashTable *label_set;
	u32 folded;
};

/* One attempt to write the forest. The page gets only the labels in use, numbered anew. */
struct writer {
	GString *out;
	gsize limit;
	u32 *numbers; /* by label: its number in the page plus 1, or 0 */
	GArray *used; /* the labels by those numbers */
};

static guint hash_label(const void *key)
{
	const struct label *label = key;

	return g_direct_hash(label->name) * 31 + g_direct_hash(label->dso);
}

static gboolean same_label(const void *a, const void *b)
{
	return !memcmp(a, b, offsetof(struct label, index));
}

static guint hash_tally(const void *key)
{
	const struct tally *tally = key;

	return tally->caller * 0x9e3779b1U + tally->callee;
}

static gboolean same_tally(const void *a, const void *b)
{
	return !memcmp(a, b, offsetof(struct tally, counted_to));
}

static u32 label_for(struct flame_forest *forest, const char *name, const char *dso)
{
	struct label key = { name, dso, forest->labels->len };
	struct label *label = g_hash_table_lookup(forest->label_set, &key);

	if (!label) {
		label = g_memdup2(&key, sizeof(key));
		g_hash_table_add(forest->label_set, label);
		g_ptr_array_add(forest->labels, label);
	}
	return label->index;
}

static struct row *row_at(const struct tree *tree, u32 index)
{
	return &g_array_index(tree->rows, struct row, index);
}

static u32 nr_rows(const struct tree *tree)
{
	return tree->rows->len - 1;
}

/* Adds the cost of the stacks whose leaves are the rows from @first to just before @end. */
static void add_cost(struct cost *cost, const struct tree *tree, u32 first, u32 end)
{
	const struct cost *from = &g_array_index(tree->sums, struct cost, row_at(tree, first)->sum);
	const struct cost *to = &g_array_index(tree->sums, struct cost, row_at(tree, end)->sum);

	cost->samples += to->samples - from->samples;
	for (int column = 0; column < NR_VERDICTS; column++)
		cost->weight[column] += to->weight[column] - from->weight[column];
}

static u64 cost_weight(const struct cost *cost)
{
	u64 weight = 0;

	for (int column = 0; column < NR_VERDICTS; column++)
		weight += cost->weight[column];
	return weight;
}

static struct cost self_cost(const struct tree *tree, u32 row)
{
	struct cost cost = { 0 };

	add_cost(&cost, tree, row, row + 1);
	return cost;
}

static u64 total_weight(const struct tree *tree, u32 row)
{
	struct cost cost = { 0 };

	add_cost(&cost, tree, row, row_at(tree, row)->end);
	return cost_weight(&cost);
}

/* Appends @row, which ends all of the @open rows that are at its depth or deeper. */
static void add_row(struct tree *tree, GArray *open, struct row row)
{
	for (guint depth = row.depth; depth < open->len; depth++)
		row_at(tree, g_array_index(open, u32, depth))->end = tree->rows->len;
	g_array_set_size(open, row.depth + 1);
	g_array_index(open, u32, row.depth) = tree->rows->len;
	row.sum = tree->sums->len - 1;
	g_array_append_val(tree->rows, row);
}

static void copy_rows(struct flame_forest *forest, struct tree *tree,
		      const struct profile_node *event)
{
	g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(u32));
	struct cost sum = { 0 };
	u32 depth = 0;

	g_array_append_val(tree->sums, sum);
	for (const struct profile_node *node = event; node;
	     node = unskew_profile_next(event, node, &depth)) {
		add_row(tree, open,
			(struct row){ .label = label_for(forest, node->name, node->dso),
				      .depth = depth });
		if (!node->samples)
			continue;
		sum.samples += node->samples;
		for (int column = 0; column < NR_VERDICTS; column++)
			sum.weight[column] += node->weight[column];
		g_array_append_val(tree->sums, sum);
	}
	add_row(tree, open, (struct row){ .label = NO_LABEL });
}

static struct tally *charge(struct tree *tree, GHashTable *tallies, u32 caller, u32 row)
{
	struct tally key = { .caller = caller, .callee = row_at(tree, row)->label };
	struct tally *tally = g_hash_table_lookup(tallies, &key);

	if (!tally) {
		tally = g_memdup2(&key, sizeof(key));
		g_hash_table_add(tallies, tally);
		g_ptr_array_add(tree->tallies, tally);
	}
	if (row >= tally->counted_to) {
		tally->weight += total_weight(tree, row);
		tally->counted_to = row_at(tree, row)->end;
	}
	return tally;
}

static void sum_functions(struct tree *tree)
{
	g_autoptr(GHashTable) tallies = g_hash_table_new(hash_tally, same_tally);
	g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(u32));

	for (u32 i = 0; i < nr_rows(tree); i++) {
		const struct row *row = row_at(tree, i);
		struct cost self = self_cost(tree, i);
		struct tally *function;

		g_array_set_size(path, row->depth + 1);
		g_array_index(path, u32, row->depth) = row->label;
		if (row->depth < FRAME_DEPTH)
			continue;
		function = charge(tree, tallies, NO_LABEL, i);
		function->self += cost_weight(&self);
		function->self_samples += self.samples;
		if (row->depth > FRAME_DEPTH)
			charge(tree, tallies, g_array_index(path, u32, row->depth - 1), i);
	}
}

static void clear_tree(void *data)
{
	struct tree *tree = data;

	g_array_unref(tree->rows);
	g_array_unref(tree->sums);
	g_ptr_array_unref(tree->tallies);
}

struct flame_forest *unskew_flame_forest_new(void)
{
	struct flame_forest *forest = g_new(struct flame_forest, 1);

	forest->trees = g_array_new(FALSE, FALSE, sizeof(struct tree));
	g_array_set_clear_func(forest->trees, clear_tree);
	forest->labels = g_ptr_array_new_with_free_func(g_free);
	forest->label_set = g_hash_table_new(hash_label, same_label);
	forest->folded = label_for(forest, NULL, NULL);
	return forest;
}

void unskew_flame_forest_free(struct flame_forest *forest)
{
	g_array_unref(forest->trees);
	g_hash_table_unref(forest->label_set);
	g_ptr_array_unref(forest->labels);
	g_free(forest);
}

void unskew_flame_forest_add(struct flame_forest *forest, const char *view,
			     const struct profile_node *event)
{
	struct tree tree = {
		.view = view,
		.rows = g_array_new(FALSE, FALSE, sizeof(struct row)),
		.sums = g_array_new(FALSE, FALSE, sizeof(struct cost)),
		.tallies = g_ptr_array_new_with_free_func(g_free),
	};

	copy_rows(forest, &tree, event);
	sum_functions(&tree);
	g_array_append_val(forest->trees, tree);
}

static bool fits(const struct writer *writer)
{
	return writer->out->len <= writer->limit;
}

static void write_label(struct writer *writer, u32 label)
{
	if (!writer->numbers[label]) {
		g_array_append_val(writer->used, label);
		writer->numbers[label] = writer->used->len;
	}
	unskew_json_count(writer->out, NULL, writer->numbers[label] - 1);
}

/* As its depth, its label, and if it is a leaf, its samples and its weight in each column. */
static void write_row(struct writer *writer, u32 depth, u32 label, const struct cost *cost)
{
	unskew_json_open(writer->out, NULL, '[');
	unskew_json_count(writer->out, NULL, depth);
	write_label(writer, label);
	if (cost->samples)
		unskew_json_count(writer->out, NULL, cost->samples);
	for (int column = 0; cost->samples && column < NR_VERDICTS; column++)
		unskew_json_count(writer->out, NULL, cost->weight[column]);
	json_close(writer->out, ']');
}

static void write_rows(struct writer *writer, const struct tree *tree, u32 folded_label, u64 least)
{
	unskew_json_open(writer->out, "rows", '[');
	for (u32 i = 0; i < nr_rows(tree) && fits(writer);) {
		const struct row *row = row_at(tree, i);
		struct cost self = self_cost(tree, i), folded = { 0 };

		if (total_weight(tree, i) < least) {
			i = row->end;
			continue;
		}
		write_row(writer, row->depth, row->label, &self);
		for (u32 callee = ++i; callee < row->end; callee = row_at(tree, callee)->end)
			if (total_weight(tree, callee) < least)
				add_cost(&folded, tree, callee, row_at(tree, callee)->end);
		if (folded.samples)
			write_row(writer, row->depth + 1, folded_label, &folded);
	}
	json_close(writer->out, ']');
}

/*
 * A function is its label, its weight, its self weight and its self samples. A call is its callee,
 * its weight and its caller.
 */
static void write_tallies(struct writer *writer, const struct tree *tree, bool calls, u64 least)
{
	unskew_json_open(writer->out, calls ? "calls" : "functions", '[');
	for (guint i = 0; i < tree->tallies->len && fits(writer); i++) {
		const struct tally *tally = tree->tallies->pdata[i];

		if ((tally->caller != NO_LABEL) != calls || tally->weight < least)
			continue;
		unskew_json_open(writer->out, NULL, '[');
		write_label(writer, tally->callee);
		unskew_json_count(writer->out, NULL, tally->weight);
		if (calls) {
			write_label(writer, tally->caller);
		} else {
			unskew_json_count(writer->out, NULL, tally->self);
			unskew_json_count(writer->out, NULL, tally->self_samples);
		}
		json_close(writer->out, ']');
	}
	json_close(writer->out, ']');
}

/* A label is a name and, if it is a function's, the number of its binary. */
static void write_labels(struct writer *writer, const struct flame_forest *forest)
{
	g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) binaries = g_ptr_array_new();

	unskew_json_open(writer->out, "labels", '[');
	for (guint i = 0; i < writer->used->len; i++) {
		const struct label *label =
			forest->labels->pdata[g_array_index(writer->used, u32, i)];
		void *dso = (void *)label->dso;

		if (dso && !g_hash_table_contains(numbers, dso)) {
			g_hash_table_insert(numbers, dso, GUINT_TO_POINTER(binaries->len));
			g_ptr_array_add(binaries, dso);
		}
		unskew_json_open(writer->out, NULL, '[');
		unskew_json_text(writer->out, NULL, label->name);
		if (dso)
			unskew_json_count(writer->out, NULL,
					  GPOINTER_TO_UINT(g_hash_table_lookup(numbers, dso)));
		json_close(writer->out, ']');
	}
	json_close(writer->out, ']');
	unskew_json_texts(writer->out, "binaries", binaries);
}

/* Returns false, with only a part written, if @out grows past @limit. */
static bool write_forest(GString *out, const struct flame_forest *forest, double least_share,
			 gsize limit)
{
	g_autofree u32 *numbers = g_new0(u32, forest->labels->len);
	g_autoptr(GArray) used = g_array_new(FALSE, FALSE, sizeof(u32));
	struct writer writer = { out, limit, numbers, used };

	unskew_json_real(out, "least_share", least_share);
	unskew_json_open(out, "trees", '[');
	for (guint i = 0; i < forest->trees->len; i++) {
		const struct tree *tree = &g_array_index(forest->trees, struct tree, i);
		u64 least = (u64)ceil(least_share * (double)total_weight(tree, 0));

		unskew_json_open(out, NULL, '{');
		unskew_json_text(out, "view", tree->view);
		write_rows(&writer, tree, forest->folded, least);
		write_tallies(&writer, tree, false, least);
		write_tallies(&writer, tree, true, least);
		json_close(out, '}');
	}
	json_close(out, ']');
	write_labels(&writer, forest);
	return fits(&writer);
}

void unskew_flame_forest_json(GString *out, const struct flame_forest *forest)
{
	const size_t last = ARRAY_SIZE(least_shares) - 1;
	const gsize start = out->len;

	for (size_t i = 0;
	     !write_forest(out, forest, least_shares[i], i < last ? start + MAX_BYTES : G_MAXSIZE);
	     i++)
		g_string_truncate(out, start);
}
