// SPDX-License-Identifier: GPL-2.0-only
/*
 * Calls, returns and jumps.
 *
 * A return is matched to its call by the stack slot that the two share, not by counting and not
 * by its target. That holds through retpolines, exceptions and vfork().
 */
#include "frame.h"

#define MAX_THUNK_SIZE 32
#define MAX_ABANDONED_BYTES 4096 /* less than lies between any two stacks */
#define MAX_PUSHED_BYTES 1024
#define MAX_FRAME_BYTES (64 << 20)
#define OPCODE_CALL 0xe8
#define CALL_SIZE 5

/* A call to the next instruction, or over a speculation trap. */
static bool is_thunk(struct cpu *cpu, const struct transfer *transfer)
{
	static const u8 pause_lfence[] = { 0xf3, 0x90, 0x0f, 0xae, 0xe8 };
	u64 distance = transfer->to - transfer->next;
	u8 skipped[sizeof(pause_lfence)];

	if (transfer->branch != BRANCH_CALL || distance > MAX_THUNK_SIZE)
		return false;
	/* The kernel's trap is one INT3, and its functions are padded by more than that. */
	if (distance == 0 || (distance == 1 && is_kernel(transfer->to)))
		return true;
	return guest_read(cpu, transfer->next, skipped, sizeof(skipped)) &&
	       !memcmp(skipped, pause_lfence, sizeof(skipped));
}

void call_enter(struct cpu *cpu, const struct transfer *transfer, u64 sp)
{
	struct task *task = &cpu->task;

	/* Calls whose slots were given up without a return. */
	while (task->top->kind <= FRAME_THUNK && sp - task->top->slot < MAX_ABANDONED_BYTES)
		frame_unwind_to(task, task->top->caller);
	frame_push(task, is_thunk(cpu, transfer) ? FRAME_THUNK : FRAME_CALL, transfer->next, sp);
}

static bool follows_call(struct cpu *cpu, u64 ip)
{
	u8 opcode;

	return guest_read(cpu, ip - CALL_SIZE, &opcode, 1) && opcode == OPCODE_CALL;
}

/* A return that matches no call starts a context, whose maker has planted a return address. */
static void start_context(struct cpu *cpu, u64 ip, u64 sp)
{
	struct task *task = &cpu->task;

	context_suspend(task);
	if (follows_call(cpu, ip)) {
		frame_restart(task, FRAME_UNSEEN, sp);
		return;
	}
	frame_restart(task, FRAME_ROOT, sp);
	frame_push(task, FRAME_CALL, guest_read_word(cpu, sp), sp);
}

void call_return(struct cpu *cpu, u64 ip, u64 sp)
{
	struct task *task = &cpu->task;
	struct frame *frame = task->top;
	u64 slot = sp - sizeof(u64);

	for (; frame->kind <= FRAME_SIGNAL; frame = frame->caller) {
		if (frame->slot == slot) {
			frame_unwind_to(task, frame->caller);
			return;
		}
	}

	if (!is_kernel(ip) && context_resume(task, slot))
		return;
	/* The kernel's entry code moves its return address to make room for pt_regs. */
	if (task->top->kind == FRAME_CALL && task->top->address == ip) {
		frame_unwind_to(task, task->top->caller);
		return;
	}
	/* PUSH and RET together are a jump. */
	if (is_kernel(ip) || task->top->slot - slot <= MAX_PUSHED_BYTES)
		return;
	if (frame->kind == FRAME_UNSEEN)
		frame_unwind_to(task, frame);
	else
		start_context(cpu, ip, sp);
}

/* An indirect jump in user code, which is a longjmp() if @sp has left the innermost frame. */
void call_jump(struct task *task, u64 sp)
{
	struct frame *frame = task->top;

	if (frame->kind == FRAME_UNSEEN ||
	    (frame->slot - sp < MAX_FRAME_BYTES && sp >= frame->floor))
		return;

	for (; frame->caller; frame = frame->caller) {
		if (frame->floor == frame->caller->floor && frame->slot < sp &&
		    sp <= frame->caller->slot) {
			frame_unwind_to(task, frame->caller);
			return;
		}
	}
	if (!context_resume(task, sp - sizeof(u64))) {
		context_suspend(task);
		frame_restart(task, FRAME_UNSEEN, sp);
	}
}
