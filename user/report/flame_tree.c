// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A tree is its event's stacks in order, beside running sums of their costs. All that a frame calls
 * is then one range of stacks, and its cost is the difference of two sums. That makes it cheap to
 * write the trees again and again, ever more folded, until they fit.
 */
#include <math.h>

#include "report/flame_tree.h"
#include "report/json.h"

#define MAX_BYTES 9000000
#define NO_LABEL G_MAXUINT32

/*
 * The shares below which frames are folded, tried in turn. The last is about one pixel of a wide
 * screen, so nothing that can be seen is folded, however large that makes the page.
 */
static const double least_shares[] = { 0, 1e-6, 2e-6, 5e-6, 1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4 };

struct cost {
	u64 samples;
	u64 weight[NR_VERDICTS];
};

/* The stacks from @first to just before @end, which have the same labels down to @depth. */
struct frame_range {
	u32 first;
	u32 end;
	u32 depth;
};

/* The cost of the stacks in which @caller calls @callee; or with NO_LABEL, of all that have it. */
struct tally {
	u32 caller;
	u32 callee;
	u32 counted_to; /* stacks before this one are in @weight; a recursion counts once */
	u64 weight;
	u64 self;
	u64 self_samples;
};

struct tree {
	const char *view;
	const struct profile_event *event;
	u32 *labels; /* the forest's, by the profile's */
	u32 *common; /* for each stack, how many labels it shares with the one before */
	struct cost *sums; /* of all stacks before each, and last of them all */
	GPtrArray *tallies;
};

struct flame_forest {
	GArray *trees;
	struct label_list labels;
	u32 folded; /* the label, without a name, of the frame that stands for folded ones */
};

/* One attempt to write the forest. The page gets only the labels in use, numbered anew. */
struct writer {
	GString *out;
	gsize limit;
	u32 *numbers; /* by label: its number in the page plus 1, or 0 */
	GArray *used; /* the labels by those numbers */
};

static guint hash_tally(const void *key)
{
	const struct tally *tally = key;

	return tally->caller * 0x9e3779b1U + tally->callee;
}

static gboolean same_tally(const void *a, const void *b)
{
	return !memcmp(a, b, offsetof(struct tally, counted_to));
}

static void add_cost(struct cost *cost, const struct tree *tree, u32 first, u32 end)
{
	const struct cost *from = &tree->sums[first], *to = &tree->sums[end];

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

static u64 weight_of(const struct tree *tree, u32 first, u32 end)
{
	return cost_weight(&tree->sums[end]) - cost_weight(&tree->sums[first]);
}

static int compare_stacks(const void *a, const void *b)
{
	return unskew_profile_compare(a, b, NULL);
}

static void sum_stacks(struct tree *tree)
{
	const GArray *stacks = tree->event->stacks;

	g_array_sort(tree->event->stacks, compare_stacks);
	tree->common = g_new0(u32, stacks->len + 1);
	tree->sums = g_new0(struct cost, stacks->len + 1);
	for (guint i = 0; i < stacks->len; i++) {
		const struct profile_stack *stack = profile_stack(tree->event, i);
		struct cost *sum = &tree->sums[i + 1];

		if (i)
			unskew_profile_compare(stack - 1, stack, &tree->common[i]);
		sum->samples = sum[-1].samples + stack->samples;
		for (int column = 0; column < NR_VERDICTS; column++)
			sum->weight[column] = sum[-1].weight[column] + stack->weight[column];
	}
}

static struct tally *charge(struct tree *tree, GHashTable *tallies, u32 caller, u32 callee,
			    u32 stack)
{
	struct tally key = { .caller = caller, .callee = callee };
	struct tally *tally = g_hash_table_lookup(tallies, &key);

	if (!tally) {
		tally = g_memdup2(&key, sizeof(key));
		g_hash_table_add(tallies, tally);
		g_ptr_array_add(tree->tallies, tally);
	}
	if (stack >= tally->counted_to)
		tally->weight += weight_of(tree, stack, stack + 1);
	tally->counted_to = stack + 1;
	return tally;
}

static void sum_functions(struct tree *tree)
{
	g_autoptr(GHashTable) tallies = g_hash_table_new(hash_tally, same_tally);
	g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(u32));

	for (u32 i = 0; i < tree->event->stacks->len; i++) {
		const struct profile_stack *stack = profile_stack(tree->event, i);
		const u32 *labels = unskew_profile_path(stack, path);

		for (u32 depth = DEPTH_OF_FRAMES; depth < path->len; depth++) {
			u32 label = tree->labels[labels[depth]];
			struct tally *function = charge(tree, tallies, NO_LABEL, label, i);

			if (depth > DEPTH_OF_FRAMES)
				charge(tree, tallies, tree->labels[labels[depth - 1]], label, i);
			if (depth + 1 < path->len)
				continue;
			function->self += profile_weight(stack);
			function->self_samples += stack->samples;
		}
	}
}

static void clear_tree(void *data)
{
	struct tree *tree = data;

	g_rc_box_release(tree->labels);
	g_free(tree->common);
	g_free(tree->sums);
	g_ptr_array_unref(tree->tallies);
}

struct flame_forest *unskew_flame_forest_new(void)
{
	struct flame_forest *forest = g_new(struct flame_forest, 1);

	forest->trees = g_array_new(FALSE, FALSE, sizeof(struct tree));
	g_array_set_clear_func(forest->trees, clear_tree);
	unskew_label_list_init(&forest->labels);
	forest->folded = unskew_label_number(&forest->labels, (struct label){});
	return forest;
}

void unskew_flame_forest_free(struct flame_forest *forest)
{
	g_array_unref(forest->trees);
	unskew_label_list_clear(&forest->labels);
	g_free(forest);
}

void unskew_flame_forest_add(struct flame_forest *forest, const char *view, struct profile *profile)
{
	u32 *labels = g_rc_box_alloc((label_count(&profile->labels) + 1) * sizeof(u32));

	for (guint i = 0; i < label_count(&profile->labels); i++)
		labels[i] = unskew_label_number(&forest->labels, *profile_label(profile, i));
	for (guint i = 0; i < profile->events->len; i++) {
		struct tree tree = { view, profile->events->pdata[i], g_rc_box_acquire(labels),
				     .tallies = g_ptr_array_new_with_free_func(g_free) };

		sum_stacks(&tree);
		sum_functions(&tree);
		g_array_append_val(forest->trees, tree);
	}
	g_rc_box_release(labels);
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

/* A row is a depth and a label; then, if stacks end there, their samples and each column's weight. */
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

/* Queues the callees that have @least weight, the first of them last, and sums the others. */
static struct cost queue_callees(const struct tree *tree, struct frame_range frame, u64 least,
				 GArray *todo)
{
	struct cost folded = { 0 };

	while (frame.end > frame.first) {
		struct frame_range callee = { frame.end - 1, frame.end, frame.depth + 1 };

		while (callee.first > frame.first && tree->common[callee.first] > callee.depth)
			callee.first--;
		if (weight_of(tree, callee.first, callee.end) < least)
			add_cost(&folded, tree, callee.first, callee.end);
		else
			g_array_append_val(todo, callee);
		frame.end = callee.first;
	}
	return folded;
}

static void write_rows(struct writer *writer, const struct tree *tree, u32 folded_label, u64 least)
{
	g_autoptr(GArray) todo = g_array_new(FALSE, FALSE, sizeof(struct frame_range));
	g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(u32));
	struct frame_range frame = { 0, tree->event->stacks->len, DEPTH_OF_EVENT };
	u32 in_path = G_MAXUINT32;

	unskew_json_open(writer->out, "rows", '[');
	for (g_array_append_val(todo, frame); todo->len && fits(writer);) {
		struct cost self = { 0 }, folded;

		frame = g_array_index(todo, struct frame_range, todo->len - 1);
		g_array_set_size(todo, todo->len - 1);
		if (in_path != frame.first)
			unskew_profile_path(profile_stack(tree->event, frame.first), path);
		in_path = frame.first;
		/* A stack that ends at the frame comes before those that go on. */
		if (path->len == frame.depth + 1) {
			add_cost(&self, tree, frame.first, frame.first + 1);
			frame.first++;
		}
		write_row(writer, frame.depth, tree->labels[g_array_index(path, u32, frame.depth)],
			  &self);
		folded = queue_callees(tree, frame, least, todo);
		if (folded.samples)
			write_row(writer, frame.depth + 1, folded_label, &folded);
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
			label_at(&forest->labels, g_array_index(writer->used, u32, i));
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
	g_autofree u32 *numbers = g_new0(u32, label_count(&forest->labels));
	g_autoptr(GArray) used = g_array_new(FALSE, FALSE, sizeof(u32));
	struct writer writer = { out, limit, numbers, used };

	unskew_json_real(out, "least_share", least_share);
	unskew_json_open(out, "trees", '[');
	for (guint i = 0; i < forest->trees->len; i++) {
		const struct tree *tree = &g_array_index(forest->trees, struct tree, i);
		u64 least = (u64)ceil(least_share *
				      (double)weight_of(tree, 0, tree->event->stacks->len));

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
