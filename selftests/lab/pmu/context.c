// SPDX-License-Identifier: GPL-2.0-only
/* A process's suspended user contexts, as from swapcontext(), by the SP with which each was left. */
#include "frame.h"

/* A process's threads share its tree. */
static GMutex lock;

static int compare_addresses(const void *a, const void *b, void *unused)
{
	return (GPOINTER_TO_SIZE(a) > GPOINTER_TO_SIZE(b)) -
	       (GPOINTER_TO_SIZE(a) < GPOINTER_TO_SIZE(b));
}

static void free_context(void *context)
{
	frame_put(((struct context *)context)->top);
	g_free(context);
}

GTree *contexts_new(void)
{
	return g_tree_new_full(compare_addresses, NULL, NULL, free_context);
}

static gboolean copy_one(void *sp, void *context, void *tree)
{
	frame_get(((struct context *)context)->top);
	g_tree_insert(tree, sp, g_memdup2(context, sizeof(struct context)));
	return FALSE;
}

GTree *contexts_copy(GTree *contexts)
{
	GTree *copy = contexts_new();

	g_mutex_lock(&lock);
	g_tree_foreach(contexts, copy_one, copy);
	g_mutex_unlock(&lock);
	return copy;
}

static GTreeNode *node_below(GTree *contexts, u64 sp)
{
	GTreeNode *node = g_tree_upper_bound(contexts, GSIZE_TO_POINTER(sp));

	return node ? g_tree_node_previous(node) : g_tree_node_last(contexts);
}

void context_suspend(struct task *task, struct frame *base)
{
	struct context context = { task->top, base };
	u64 slot = task->top->slot, sp = MIN(task->left_sp ?: slot, slot);
	GTreeNode *node;

	g_mutex_lock(&lock);
	/* Whatever waited in the memory of its innermost frame is gone. */
	while (task->top->caller && (node = node_below(task->contexts, slot + sizeof(u64))) &&
	       GPOINTER_TO_SIZE(g_tree_node_key(node)) >= sp)
		g_tree_remove(task->contexts, g_tree_node_key(node));
	copy_one(GSIZE_TO_POINTER(sp), &context, task->contexts);
	g_mutex_unlock(&lock);
}

bool context_take(struct task *task, u64 sp, u32 tries, context_test *test, void *data,
		  struct context *taken)
{
	GTreeNode *node;

	g_mutex_lock(&lock);
	node = node_below(task->contexts, sp);
	while (node && !test(g_tree_node_value(node), data))
		node = --tries ? g_tree_node_previous(node) : NULL;
	if (node) {
		*taken = *(struct context *)g_tree_node_value(node);
		frame_get(taken->top);
		g_tree_remove(task->contexts, g_tree_node_key(node));
	}
	g_mutex_unlock(&lock);
	return node;
}
