// SPDX-License-Identifier: GPL-2.0-only
/* Follows each task into the kernel and out of it, and from one CPU to the next. */
#include "frame.h"

/* __switch_to_asm() leaves six registers and a return address; a new task's pt_regs follow. */
#define SWITCH_RETURN_OFFSET 48
#define PT_REGS_SIZE 168
#define FRED_PADDING 16
#define IS_CPU_ENTRY_AREA(address) ((address) >> 39 == 0xfffffe0000000000ULL >> 39)

/* Tasks that are off the CPU, by their kernel stack pointers. */
static GHashTable *sleepers;
static GMutex sleepers_lock;

static struct task *current(struct cpu *cpu)
{
	if (!cpu->task.top)
		frame_restart(&cpu->task, FRAME_UNSEEN, 0);
	return &cpu->task;
}

/* Whether a struct pt_regs here would be at the top of a task's kernel stack. */
static bool is_task_pt_regs(u64 address)
{
	u64 above = -(address + PT_REGS_SIZE) % 4096;

	return (above == 0 || above == FRED_PADDING) && !IS_CPU_ENTRY_AREA(address);
}

static void push_entry(struct task *task, const struct entry *entry)
{
	*frame_push(task, FRAME_ENTRY, entry->regs.value[IP], 0)->entry = *entry;
}

static void enter_by_syscall(struct cpu *cpu, u64 return_ip, const struct boundary *at)
{
	struct entry entry = { 0 };

	guest_regs_at(cpu, at, &entry.regs);
	entry.regs.value[IP] = return_ip;
	entry.syscall = cpu->compat ? NO_SYSCALL : entry.regs.value[AX];
	fork_note(cpu, &entry);
	push_entry(&cpu->task, &entry);
}

static struct frame *without_thunks(struct frame *frame)
{
	while (frame->kind == FRAME_THUNK)
		frame = frame->caller;
	return frame;
}

/* If the IRET to user mode faults, entry code makes that a fault of user code, on an empty stack. */
static void drop_bad_iret(struct task *task, u64 sp)
{
	struct frame *frame = without_thunks(task->top);

	if (frame->kind == FRAME_INTERRUPT && without_thunks(frame->caller)->kind == FRAME_ENTRY &&
	    sp == without_thunks(frame->caller)->entry->pt_regs)
		frame_unwind_to(task, frame->caller);
}

/* A BPF trampoline drops its own return address, and returns for the function that called it. */
void task_note_sp(struct cpu *cpu, u64 ip, u64 sp)
{
	if (!settings.following || !is_kernel(ip))
		return;
	call_drop_abandoned(current(cpu), sp);
	drop_bad_iret(&cpu->task, sp);
}

void task_interrupt(struct cpu *cpu, const struct boundary *at, u64 return_ip)
{
	struct entry entry = { .syscall = NO_SYSCALL };

	if (is_kernel(return_ip)) {
		frame_push(current(cpu), FRAME_INTERRUPT, return_ip, at->sp - sizeof(u64));
		return;
	}
	guest_regs_at(cpu, at, &entry.regs);
	entry.regs.value[IP] = return_ip;
	push_entry(current(cpu), &entry);
}

static void return_to_kernel(struct cpu *cpu, u64 ip, u64 sp)
{
	struct frame *frame = without_thunks(cpu->task.top);

	/* An IRET that ends no interrupt only serializes, as in sync_core(). */
	if (frame->kind != FRAME_INTERRUPT)
		return;
	frame_unwind_to(&cpu->task, frame);
	trap_return(cpu, &cpu->task, ip, sp);
}

static void return_to_user(struct cpu *cpu, const struct boundary *at)
{
	struct regs regs;

	if (cpu->compat) {
		frame_restart(&cpu->task, FRAME_UNSEEN, 0);
		return;
	}
	guest_regs_at(cpu, at, &regs);
	resume_user(cpu, &cpu->task, &regs);
}

/* Entry code has saved every register by the time it calls C on the task's stack. */
static void note_pt_regs(struct cpu *cpu, u64 address)
{
	struct frame *frame;

	drop_bad_iret(&cpu->task, address);
	frame = without_thunks(cpu->task.top);
	if (frame->kind == FRAME_ENTRY && is_task_pt_regs(address))
		frame->entry->pt_regs = address;
	else if (frame->kind == FRAME_INTERRUPT)
		trap_note_pt_regs(cpu, frame, address);
}

static void note_leaving(struct cpu *cpu, struct frame *frame)
{
	if (frame->kind == FRAME_ENTRY && frame->entry->pt_regs &&
	    resume_read_pt_regs(cpu, frame->entry->pt_regs, &frame->entry->leaving))
		frame->entry->is_leaving = true;
}

void task_transfer(struct cpu *cpu, const struct transfer *transfer, const struct boundary *at)
{
	bool kernel = is_kernel(transfer->to);
	struct task *task = current(cpu);
	u64 sp = guest_reg_at(cpu, at, SP);

	/* 32-bit code is not followed: its stacks stay partial. */
	if (cpu->compat && !kernel && !is_kernel(transfer->from))
		return;

	if (!kernel && !is_kernel(transfer->from) && handmade_transfer(cpu, transfer, at, sp))
		return;

	switch (transfer->branch) {
	case BRANCH_CALL:
	case BRANCH_INDIRECT_CALL:
		if (kernel)
			note_pt_regs(cpu, sp + sizeof(u64));
		call_enter(cpu, transfer, sp);
		break;
	case BRANCH_RETURN:
		call_return(cpu, transfer->from, transfer->to, sp);
		divert_finish(task, transfer->to);
		note_leaving(cpu, task->top);
		break;
	case BRANCH_INDIRECT_JUMP:
		if (!divert_finish(task, transfer->to) && !kernel)
			switch_jump(cpu, task, transfer->from, transfer->to, sp);
		break;
	case BRANCH_JUMP:
		if (kernel || !switch_tail_call(cpu, task, sp))
			return;
		break;
	case BRANCH_SYSCALL:
		enter_by_syscall(cpu, transfer->next, at);
		break;
	case BRANCH_FAR_RETURN:
		if (kernel)
			return_to_kernel(cpu, transfer->to, sp);
		else if (is_kernel(transfer->from))
			return_to_user(cpu, at);
		break;
	default:
		break;
	}
	if (!kernel && !is_kernel(transfer->from))
		task->left_sp = 0;
}

/* Called just before user code loads SP, with its enum sp_source. */
void task_loads_sp(unsigned int index, void *source)
{
	struct cpu *cpu = &cpus[index];

	cpu->task.sp_source = GPOINTER_TO_INT(source);
	if (settings.following && !cpu->task.left_sp)
		cpu->task.left_sp = guest_reg(cpu, SP);
}

static void free_sleeper(void *task)
{
	task_release(task);
	g_free(task);
}

/* Puts the current task to sleep and takes the next, which is left empty if it is unknown. */
static void exchange(struct cpu *cpu)
{
	struct task *previous = g_memdup2(current(cpu), sizeof(*previous));
	void *next = NULL;

	g_mutex_lock(&sleepers_lock);
	if (!sleepers)
		sleepers = g_hash_table_new_full(NULL, NULL, NULL, free_sleeper);
	g_hash_table_insert(sleepers, GSIZE_TO_POINTER(cpu->switch_from_sp), previous);
	g_hash_table_steal_extended(sleepers, GSIZE_TO_POINTER(cpu->switch_to_sp), NULL, &next);
	g_mutex_unlock(&sleepers_lock);

	cpu->task = next ? *(struct task *)next : (struct task){ 0 };
	g_free(next);
}

void task_switch(struct cpu *cpu)
{
	u64 slot = cpu->switch_to_sp + SWITCH_RETURN_OFFSET;
	struct entry entry = { .syscall = NO_SYSCALL, .pt_regs = slot + sizeof(u64) };

	if (!settings.following)
		return;
	exchange(cpu);
	if (cpu->task.top)
		return;

	if (!is_task_pt_regs(entry.pt_regs)) {
		frame_restart(&cpu->task, FRAME_UNSEEN, 0);
	} else if (resume_read_pt_regs(cpu, entry.pt_regs, &entry.regs) && entry.regs.value[IP]) {
		fork_adopt(cpu, &entry.regs);
		push_entry(&cpu->task, &entry);
	} else {
		frame_restart(&cpu->task, FRAME_ROOT, slot);
	}
	frame_push(&cpu->task, FRAME_CALL, guest_read_word(cpu, slot), slot);
}
