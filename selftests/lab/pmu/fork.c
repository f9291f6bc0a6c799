// SPDX-License-Identifier: GPL-2.0-only
/* Finds a new task's parent: a child starts with the registers of its parent's system call. */
#include <sys/syscall.h>

#include "frame.h"

/* A failed fork is never claimed, so the oldest ones have to go. */
#define MAX_PENDING 4096

struct fork {
	struct regs regs;
	struct task parent;
};

static GQueue pending = G_QUEUE_INIT;
static GMutex lock;

static void release(struct fork *fork)
{
	task_release(&fork->parent);
	g_free(fork);
}

/* Called at each system call, while the task still has its user stack on top. */
void fork_note(struct cpu *cpu, const struct entry *entry)
{
	struct fork *fork;

	if (entry->syscall != SYS_clone && entry->syscall != SYS_clone3 &&
	    entry->syscall != SYS_fork && entry->syscall != SYS_vfork)
		return;
	fork = g_new(struct fork, 1);
	fork->regs = entry->regs;
	task_copy(&fork->parent, &cpu->task);

	g_mutex_lock(&lock);
	g_queue_push_head(&pending, fork);
	if (pending.length > MAX_PENDING)
		release(g_queue_pop_tail(&pending));
	g_mutex_unlock(&lock);
}

/* Two forks from different callers can have equal registers; the child's memory tells them apart. */
static bool is_parent(struct cpu *cpu, const struct fork *fork, const struct regs *child)
{
	for (int reg = 0; reg <= IP; reg++)
		if (reg != AX && reg != SP && fork->regs.value[reg] != child->value[reg])
			return false;
	return fork->regs.value[SP] != child->value[SP] ||
	       frame_is_in_memory(cpu, fork->parent.top, NULL);
}

static struct fork *claim(struct cpu *cpu, const struct regs *child)
{
	struct fork *fork = NULL;
	GList *link;

	g_mutex_lock(&lock);
	for (link = pending.head; link && !is_parent(cpu, link->data, child);)
		link = link->next;
	if (link) {
		fork = link->data;
		g_queue_delete_link(&pending, link);
	}
	g_mutex_unlock(&lock);
	return fork;
}

/* Gives the CPU's new, empty task the user stack with which it will start. */
void fork_adopt(struct cpu *cpu, const struct regs *child)
{
	struct fork *fork = claim(cpu, child);
	struct task *task = &cpu->task;

	if (!fork) {
		frame_restart(task, FRAME_UNSEEN, 0);
		return;
	}
	if (fork->regs.value[SP] == child->value[SP]) {
		task->top = frame_get(fork->parent.top);
		task->contexts = contexts_copy(fork->parent.contexts);
	} else {
		task_copy(task, &fork->parent);
		frame_restart(task, FRAME_ROOT, child->value[SP]);
	}
	release(fork);
}
