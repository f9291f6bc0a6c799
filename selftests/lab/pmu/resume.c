// SPDX-License-Identifier: GPL-2.0-only
/* What the kernel did to a user stack, read from the registers with which it resumes the task. */
#include <sys/syscall.h>

#include "frame.h"

#define SYSCALL_SIZE 2
#define MAX_STACKED_SIGNALS 64

/* The start of the kernel's struct rt_sigframe. */
struct signal_frame {
	u64 restorer, flags, link;
	u64 stack_base, stack_flags, stack_size;
	u64 regs[IP + 1];
};

struct frame *resume_find_entry(const struct task *task)
{
	struct frame *frame = task->top;

	while (frame && frame->kind != FRAME_ENTRY)
		frame = frame->caller;
	return frame;
}

/* Returns false if the struct pt_regs at @address is unmapped or holds no user state. */
bool resume_read_pt_regs(struct cpu *cpu, u64 address, struct regs *regs)
{
	static const u8 word_of[] = { 10, 5, 11, 12, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16 };
	const int cs = 17;
	u64 words[21];

	if (!guest_read(cpu, address, words, sizeof(words)) || !(words[cs] & 3))
		return false;
	for (int reg = 0; reg <= IP; reg++)
		regs->value[reg] = words[word_of[reg]];
	return true;
}

/* Gives the kernel's saved copy and returns true, or else the registers as last seen. */
bool resume_user_regs(struct cpu *cpu, const struct entry *entry, struct regs *regs)
{
	*regs = entry->is_leaving ? entry->leaving : entry->regs;
	return entry->pt_regs && resume_read_pt_regs(cpu, entry->pt_regs, regs);
}

static bool read_signal_frame(struct cpu *cpu, const struct regs *handler,
			      struct signal_frame *frame, struct regs *interrupted)
{
	static const u8 word_of[] = { 13, 11, 14, 12, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16 };
	u64 sp = handler->value[SP];

	/* A handler starts with its third argument pointing into its own frame. */
	if (handler->value[DX] != sp + offsetof(struct signal_frame, flags) ||
	    !guest_read(cpu, sp, frame, sizeof(*frame)))
		return false;
	for (int reg = 0; reg <= IP; reg++)
		interrupted->value[reg] = frame->regs[word_of[reg]];
	return true;
}

/* What becomes of the user stack unless the kernel steps in. */
struct expectation {
	u64 ip, sp;
	bool may_exec;
};

static bool is_expected(const struct expectation *expected, const struct regs *regs)
{
	/* A restarted system call resumes at its own instruction. */
	return regs->value[SP] == expected->sp &&
	       (!expected->may_exec || expected->ip - regs->value[IP] <= SYSCALL_SIZE);
}

static void resume(struct cpu *cpu, struct task *task, const struct expectation *expected,
		   const struct regs *regs, int depth)
{
	u64 sp = regs->value[SP];
	struct signal_frame signal;
	struct regs interrupted;

	if (divert_finish(task, regs->value[IP]) || is_expected(expected, regs))
		return;

	if (depth < MAX_STACKED_SIGNALS && read_signal_frame(cpu, regs, &signal, &interrupted)) {
		resume(cpu, task, expected, &interrupted, depth + 1);
		frame_push(task, FRAME_SIGNAL, interrupted.value[IP],
			   interrupted.value[SP] - sizeof(u64));
		task->top->left_sp = task->left_sp;
		frame_push(task, FRAME_CALL, signal.restorer, sp);
		task->left_sp = 0;
		if (sp - signal.stack_base < signal.stack_size)
			task->top->floor = signal.stack_base;
	} else if (expected->may_exec) {
		task_release(task);
		frame_restart(task, FRAME_ROOT, sp);
	} else if (task->top->kind != FRAME_HOOKED &&
		   !trap_follow_call(cpu, task, expected->ip, expected->sp, regs->value[IP], sp)) {
		switch_jump(cpu, task, expected->ip, regs->value[IP], sp);
	}
}

/* A call that a uprobe has stepped out of line gets its real return address afterwards. */
static void follow_stepped_call(struct cpu *cpu, struct task *task, u64 sp)
{
	u64 address;

	if (task->top->kind != FRAME_CALL || task->top->slot != sp ||
	    !guest_read(cpu, sp, &address, sizeof(address)) || address == task->top->address ||
	    divert_to(cpu, task->top->address & -4096ULL) != DIVERSION_HOOK ||
	    divert_to(cpu, address) == DIVERSION_HOOK)
		return;
	frame_unwind_to(task, task->top->caller);
	frame_push(task, FRAME_CALL, address, sp);
}

/* Takes @task out of the kernel, to the user state @regs. */
void resume_user(struct cpu *cpu, struct task *task, const struct regs *regs)
{
	struct frame *frame = resume_find_entry(task);
	struct expectation expected = { .may_exec = true };
	u64 syscall;

	if (!frame) {
		/* A kernel thread that we saw being born can leave the kernel only by exec. */
		for (frame = task->top; frame->caller;)
			frame = frame->caller;
		frame_restart(task, frame->kind, frame->kind == FRAME_ROOT ? regs->value[SP] : 0);
		return;
	}

	syscall = frame->entry->syscall;
	expected.ip = frame->address;
	expected.sp = frame->entry->regs.value[SP];
	expected.may_exec = syscall == SYS_execve || syscall == SYS_execveat;
	frame_unwind_to(task, frame->caller);

	if (syscall == SYS_rt_sigreturn && task->top->kind == FRAME_SIGNAL &&
	    !is_expected(&expected, regs)) {
		expected.ip = task->top->address;
		expected.sp = task->top->slot + sizeof(u64);
		task->left_sp = task->top->left_sp;
		frame_unwind_to(task, task->top->caller);
	}
	follow_stepped_call(cpu, task, expected.sp);
	resume(cpu, task, &expected, regs, 0);
}
