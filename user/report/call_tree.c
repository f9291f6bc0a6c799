// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/append.h"
#include "report/call_tree.h"

/* Past this many forks the text is not moved further right. */
#define MAX_INDENT 100

/* All the stacks that lead from the row through the same functions. */
struct call_node {
	const struct call_node *parent;
	const char *name;
	const char *dso;
	GPtrArray *children; /* NULL if it has none */
	u64 inclusive;
	u64 self;
	u64 exact;
	u64 samples;
};

struct builder {
	const struct call_tree *tree;
	GHashTable *nodes;
	struct call_node *root;
	GArray *path; /* scratch */
};

static guint hash_node(const void *key)
{
	const struct call_node *node = key;

	return ((uintptr_t)node->parent * GOLDEN_RATIO + (uintptr_t)node->name) >> 4;
}

static gboolean same_node(const void *a, const void *b)
{
	return !memcmp(a, b, offsetof(struct call_node, children));
}

static void free_node(void *data)
{
	struct call_node *node = data;

	g_clear_pointer(&node->children, g_ptr_array_unref);
	g_free(node);
}

static struct call_node *child(struct builder *builder, struct call_node *parent,
			       const struct label *frame)
{
	struct call_node key = { .parent = parent, .name = frame->name, .dso = frame->dso };
	struct call_node *node = g_hash_table_lookup(builder->nodes, &key);

	if (node)
		return node;
	node = g_memdup2(&key, sizeof(key));
	g_hash_table_add(builder->nodes, node);
	parent->children = parent->children ?: g_ptr_array_new();
	g_ptr_array_add(parent->children, node);
	return node;
}

static void charge(struct call_node *node, const struct profile_stack *stack, bool is_self)
{
	node->inclusive += profile_weight(stack);
	node->self += is_self ? profile_weight(stack) : 0;
	node->exact += stack->weight[VERDICT_EXACT];
	node->samples += stack->samples;
}

/*
 * A stack counts once, however often the row recurs in it. Callers are followed from the innermost
 * of those frames, as in perf, and callees from the outermost.
 */
static void add_stack(struct builder *builder, const struct profile_stack *stack)
{
	const u32 *path = unskew_profile_path(stack, builder->path);
	const struct call_tree *tree = builder->tree;
	int leaf = (int)builder->path->len - 1, step = tree->callees ? 1 : -1;
	int start = tree->callees ? DEPTH_OF_FRAMES : leaf;
	struct call_node *node = builder->root;

	while (start >= DEPTH_OF_FRAMES && start <= leaf &&
	       !unskew_row_has(tree->table, tree->row, path, start)) {
		if (tree->self_only)
			return;
		start += step;
	}
	for (int i = start; i >= DEPTH_OF_FRAMES && i <= leaf; i += step) {
		if (i != start || !tree->row->key.name)
			node = child(builder, node, profile_label(&tree->table->profile, path[i]));
		if (i == start && node != builder->root)
			charge(builder->root, stack, start == leaf);
		charge(node, stack, (tree->callees ? i : start) == leaf);
	}
}

static int by_weight(const void *left, const void *right)
{
	const struct call_node *a = *(struct call_node *const *)left;
	const struct call_node *b = *(struct call_node *const *)right;

	return COMPARE(b->inclusive, a->inclusive) ?:
		       strcmp(a->name, b->name)	   ?:
						     g_strcmp0(a->dso, b->dso);
}

static void append_node(GString *out, const struct call_tree *tree, const struct call_node *node,
			const GString *prefix, const char *fork)
{
	g_string_append_printf(out, "%8.2f%% %9.2f%% %9" PRIu64, percent(node->self, tree->whole),
			       percent(node->inclusive, tree->whole), node->samples);
	if (tree->has_verdicts)
		g_string_append_printf(out, " %6.1f%%", percent(node->exact, node->inclusive));
	g_string_append_printf(out, "  %.*s%s", (int)MIN(prefix->len, 3 * MAX_INDENT), prefix->str,
			       fork);
	unskew_text_append(out, node->name, "");
	if (node->dso && (!node->parent || node->dso != node->parent->dso)) {
		append_literal(out, " (");
		unskew_text_append(out, file_name(node->dso), "");
		append_literal(out, ")");
	}
	append_literal(out, "\n");
}

/* Sorts the children, and puts one node in the place of those that are too small to show. */
static void prune(struct builder *builder, struct call_node *node)
{
	const struct call_tree *tree = builder->tree;
	double least = tree->least_share *
		       (double)(tree->share_of_row ? builder->root->inclusive : tree->whole);
	GPtrArray *children = node->children;
	struct call_node *rest;
	guint shown = 0;

	g_ptr_array_sort(children, by_weight);
	if (node == builder->root && tree->share_of_row)
		return;
	while (shown < children->len &&
	       (double)((struct call_node *)children->pdata[shown])->inclusive >= least)
		shown++;
	if (shown == children->len)
		return;
	rest = child(builder, node,
		     &(struct label){ .name = unskew_intern("[%u more]", children->len - shown) });
	while (children->len > shown + 1) {
		const struct call_node *small =
			g_ptr_array_remove_index(children, children->len - 2);

		rest->inclusive += small->inclusive;
		rest->self += small->self;
		rest->exact += small->exact;
		rest->samples += small->samples;
	}
}

/* A node that is yet to be printed. */
struct pending {
	struct call_node *node;
	gsize indent;
	enum {
		ONLY,
		NOT_LAST,
		LAST
	} place; /* among its parent's children */
};

/*
 * A chain without forks keeps its indentation, as in perf. This keeps a list of its own and does
 * not recurse, since a stack may have 131,072 frames.
 */
static void append_nodes(GString *out, struct builder *builder)
{
	static const char *const forks[] = { [ONLY] = "", [NOT_LAST] = "|- ", [LAST] = "`- " };
	static const char *const rails[] = { [ONLY] = "", [NOT_LAST] = "|  ", [LAST] = "   " };
	g_autoptr(GArray) todo = g_array_new(FALSE, FALSE, sizeof(struct pending));
	g_autoptr(GString) prefix = g_string_new(NULL);
	struct pending now = { builder->root, 0, ONLY };

	g_array_append_val(todo, now);
	while (todo->len) {
		const GPtrArray *children;

		now = g_array_index(todo, struct pending, todo->len - 1);
		g_array_set_size(todo, todo->len - 1);
		g_string_truncate(prefix, now.indent);
		if (now.node != builder->root || builder->tree->shows_row)
			append_node(out, builder->tree, now.node, prefix, forks[now.place]);
		g_string_append(prefix, rails[now.place]);
		if (now.node->children)
			prune(builder, now.node);
		children = now.node->children;
		for (guint i = children ? children->len : 0; i--;) {
			struct pending next = { children->pdata[i], prefix->len,
						i + 1 < children->len ? NOT_LAST : LAST };

			if (children->len == 1 && now.node != builder->root)
				next.place = ONLY;
			g_array_append_val(todo, next);
		}
	}
}

void unskew_call_tree_append(GString *out, const struct call_tree *tree)
{
	g_autoptr(GHashTable) nodes = g_hash_table_new_full(hash_node, same_node, free_node, NULL);
	g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(u32));
	struct builder builder = { tree, nodes, g_new0(struct call_node, 1), path };

	builder.root->name = tree->row->key.name;
	builder.root->dso = tree->row->key.dso;
	g_hash_table_add(nodes, builder.root);
	for (guint i = 0; i < tree->event->stacks->len; i++)
		add_stack(&builder, profile_stack(tree->event, i));
	append_nodes(out, &builder);
}
