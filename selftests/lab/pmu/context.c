// SPDX-License-Identifier: GPL-2.0-only
/* A process's suspended user contexts, as from swapcontext(), by the slot that resumes them. */
#include "frame.h"

/* A process's threads share its table. */
static GMutex lock;

GHashTable *contexts_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, frame_put);
}

static void copy_one(void *slot, void *stack, void *table)
{
	g_hash_table_insert(table, slot, frame_get(stack));
}

GHashTable *contexts_copy(GHashTable *contexts)
{
	GHashTable *copy = contexts_new();

	g_mutex_lock(&lock);
	g_hash_table_foreach(contexts, copy_one, copy);
	g_mutex_unlock(&lock);
	return copy;
}

void context_suspend(struct task *task)
{
	g_mutex_lock(&lock);
	copy_one(GSIZE_TO_POINTER(task->top->slot), task->top, task->contexts);
	g_mutex_unlock(&lock);
}

/* Returns from the call that suspended a context at @slot, if one did. */
bool context_resume(struct task *task, u64 slot)
{
	void *stack = NULL;

	g_mutex_lock(&lock);
	g_hash_table_steal_extended(task->contexts, GSIZE_TO_POINTER(slot), NULL, &stack);
	g_mutex_unlock(&lock);
	if (!stack)
		return false;

	context_suspend(task);
	frame_unwind_to(task, ((struct frame *)stack)->caller);
	frame_put(stack);
	if (!task->top)
		frame_restart(task, FRAME_UNSEEN, 0);
	return true;
}
