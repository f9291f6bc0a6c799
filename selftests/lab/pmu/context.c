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

GTree *contexts_new(void)
{
	return g_tree_new_full(compare_addresses, NULL, NULL, frame_put);
}

static gboolean copy_one(void *sp, void *stack, void *tree)
{
	g_tree_insert(tree, sp, frame_get(stack));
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

void context_suspend(struct task *task)
{
	u64 slot = task->top->slot, sp = MIN(task->left_sp ?: slot, slot);
	GTreeNode *node;

	g_mutex_lock(&lock);
	/* Whatever waited in the memory of its innermost frame is gone. */
	while (task->top->caller && (node = node_below(task->contexts, slot + sizeof(u64))) &&
	       GPOINTER_TO_SIZE(g_tree_node_key(node)) >= sp)
		g_tree_remove(task->contexts, g_tree_node_key(node));
	copy_one(GSIZE_TO_POINTER(sp), task->top, task->contexts);
	g_mutex_unlock(&lock);
}

/* A reference to the only suspended stack that @sp can be in, or NULL. */
struct frame *context_below(struct task *task, u64 sp)
{
	struct frame *stack;
	GTreeNode *node;

	g_mutex_lock(&lock);
	node = node_below(task->contexts, sp);
	stack = node ? frame_get(g_tree_node_value(node)) : NULL;
	g_mutex_unlock(&lock);
	return stack;
}

/* Suspends the task's stack, and goes on with @stack, a part of the one below @sp. */
void context_resume(struct task *task, struct frame *stack, u64 sp)
{
	GTreeNode *node;

	frame_get(stack);
	g_mutex_lock(&lock);
	node = node_below(task->contexts, sp);
	if (node)
		g_tree_remove(task->contexts, g_tree_node_key(node));
	g_mutex_unlock(&lock);
	context_suspend(task);
	frame_unwind_to(task, stack);
	frame_put(stack);
}
