// SPDX-License-Identifier: GPL-2.0-only
/*
 * The NMI may have struck while the task was changing these lists. So no pointer is trusted, and a
 * reader believes an entry only where its slot holds the trampoline.
 */
#include <linux/ftrace.h>
#include <linux/kasan.h>
#include <linux/rethook.h>
#include <linux/uaccess.h>
#include <linux/uprobes.h>

#include "compat.h"
#include "hooks.h"
#include "regs.h"

struct hooks {
	struct unskew_output *out;
	struct unskew_span span;
};

static __maybe_unused void add(struct hooks *hooks, enum unskew_hook_kind kind, u64 slot,
			       u64 address)
{
	struct unskew_hook *hook;

	if (hooks->span.nr == UNSKEW_MAX_HOOKS)
		return;
	hook = unskew_output_extend(hooks->out, &hooks->span, 1, sizeof(*hook));
	if (hook)
		*hook = (struct unskew_hook){ slot, address, kind };
}

/*
 * Since Linux 6.11, data of a private layout lies between the entries, so an entry is recognised by
 * the addresses in it. The one just above the top is included, because the trampoline pops its
 * entry before it has returned.
 */
static void add_graph_hooks(struct hooks *hooks)
{
#ifdef CONFIG_FUNCTION_GRAPH_TRACER
	const void *stack = READ_ONCE(current->ret_stack);
	long top = unskew_graph_stack_top();
	struct ftrace_ret_stack entry;

	for (long at = 0; stack && at <= top; at += sizeof(*current->ret_stack)) {
		if (copy_from_kernel_nofault(&entry, stack + at, sizeof(entry)))
			return;
		if (entry.ret >= __START_KERNEL_map && entry.func >= __START_KERNEL_map &&
		    unskew_is_kernel_address((unsigned long)entry.retp))
			add(hooks, UNSKEW_HOOK_GRAPH, (unsigned long)entry.retp, entry.ret);
	}
#endif
}

static void add_rethooks(struct hooks *hooks)
{
#ifdef CONFIG_RETHOOK
	struct llist_node *link = READ_ONCE(current->rethooks.first);
	struct rethook_node node;

	for (unsigned int i = 0; link && i < UNSKEW_MAX_HOOKS; i++, link = node.llist.next) {
		if (copy_from_kernel_nofault(&node, container_of(link, struct rethook_node, llist),
					     sizeof(node)))
			return;
		add(hooks, UNSKEW_HOOK_RETHOOK, node.frame, node.ret_addr);
	}
#endif
}

static void add_uretprobes(struct hooks *hooks)
{
#ifdef CONFIG_UPROBES
	struct uprobe_task *task = READ_ONCE(current->utask);
	struct return_instance *instance;
	unsigned long slot, address;

	if (!task || get_kernel_nofault(instance, &task->return_instances))
		return;
	for (unsigned int i = 0; instance && i < UNSKEW_MAX_HOOKS; i++) {
		if (get_kernel_nofault(slot, &instance->stack) ||
		    get_kernel_nofault(address, &instance->orig_ret_vaddr) ||
		    get_kernel_nofault(instance, &instance->next))
			return;
		/* An instance that has just been freed may hold what the session must not see. */
		if (slot < TASK_SIZE_MAX && address < TASK_SIZE_MAX)
			add(hooks, UNSKEW_HOOK_URETPROBE, slot, address);
	}
#endif
}

struct unskew_span unskew_hooks_copy(struct unskew_output *out, bool of_kernel)
{
	struct hooks hooks = { .out = out };

	kasan_disable_current();
	add_uretprobes(&hooks);
	if (of_kernel) {
		add_rethooks(&hooks);
		add_graph_hooks(&hooks);
	}
	kasan_enable_current();
	return hooks.span;
}
