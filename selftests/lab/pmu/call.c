// SPDX-License-Identifier: GPL-2.0-only
/*
 * Calls and returns.
 *
 * A return is matched to its call by the stack slot that the two share, not by counting and not
 * by its target. That holds through retpolines, exceptions and vfork(). Where code has done more
 * to its stack than can be followed, the task starts anew with no root, and so with a partial truth.
 */
#include "frame.h"

#define MAX_THUNK_SIZE 32
#define MAX_ABANDONED_BYTES 4096 /* less than lies between any two stacks */
#define MAX_MOVED_BYTES (64 << 10)

/* A call to the next instruction, over a speculation trap, or to code that drops it again. */
static bool is_thunk(struct cpu *cpu, const struct transfer *transfer)
{
	static const u8 pause_lfence[] = { 0xf3, 0x90, 0x0f, 0xae, 0xe8 };
	u64 distance = transfer->to - transfer->next;
	u8 skipped[sizeof(pause_lfence)];

	if (transfer->branch != BRANCH_CALL)
		return false;
	if (distance > MAX_THUNK_SIZE)
		return srso_is_helper(cpu, transfer->to);
	/* The kernel's trap is one INT3, and its functions are padded by more than that. */
	if (distance == 0 || (distance == 1 && is_kernel(transfer->to)))
		return true;
	return guest_read(cpu, transfer->next, skipped, sizeof(skipped)) &&
	       !memcmp(skipped, pause_lfence, sizeof(skipped));
}

/*
 * SP has risen above the innermost return address. The function may have carried that along, as
 * libffi does to call from its caller's frame. Returns whether it has.
 */
bool call_follow_return_address(struct cpu *cpu, struct task *task, u64 sp)
{
	struct frame *frame = task->top;
	u64 address = frame->address;

	if (frame->kind != FRAME_CALL || frame->borrowed || is_kernel(address) || frame->slot >= sp)
		return false;
	for (u64 slot = sp; slot < frame->caller->slot && slot - frame->slot < MAX_MOVED_BYTES;
	     slot += sizeof(u64)) {
		if (guest_read_word(cpu, slot) == address) {
			frame_unwind_to(task, frame->caller);
			frame_push(task, FRAME_CALL, address, slot);
			return true;
		}
	}
	return false;
}

/* Ends the calls whose slots SP has risen above without a return. */
void call_drop_abandoned(struct task *task, u64 sp)
{
	while (task->top->kind <= FRAME_THUNK &&
	       sp - sizeof(u64) - task->top->slot < MAX_ABANDONED_BYTES)
		frame_unwind_to(task, task->top->caller);
}

void call_enter(struct cpu *cpu, const struct transfer *transfer, u64 sp)
{
	struct task *task = &cpu->task;
	bool loaded_sp = task->left_sp && !is_kernel(transfer->to);
	enum footing footing =
		loaded_sp ? switch_call(cpu, task, transfer->next, sp + sizeof(u64)) : FOOTING_OWN;

	if (footing == FOOTING_OWN) {
		if (loaded_sp)
			call_follow_return_address(cpu, task, sp + sizeof(u64));
		/* OCaml 4 pops a return address to pass it on, and is still in that call. */
		if (is_kernel(transfer->to) || task->top->kind != FRAME_CALL ||
		    task->top->slot != sp)
			call_drop_abandoned(task, sp + sizeof(u64));
		if (loaded_sp && task->top->caller)
			task->top->loaded_sp = true;
	}
	frame_push(task, is_thunk(cpu, transfer) ? FRAME_THUNK : FRAME_CALL, transfer->next, sp);
	task->top->borrowed = footing == FOOTING_BORROWED;
}

/* Some coroutines take turns on one stack, by copying frames in and out. */
void call_verify(struct cpu *cpu, struct task *task)
{
	if (!frame_is_in_memory(cpu, task->top, NULL))
		frame_restart(task, FRAME_UNSEEN, 0);
}

void call_return_from(struct cpu *cpu, struct task *task, struct frame *frame, u64 ip)
{
	u64 address = frame->address, slot = frame->slot;
	bool diverted = (frame->kind == FRAME_CALL || frame->kind == FRAME_HOOKED) && address != ip;
	enum diversion diversion = diverted ? divert_to(cpu, ip) : DIVERSION_JUMP;
	bool suspect = task->left_sp || frame->loaded_sp || diversion == DIVERSION_UNKNOWN;

	for (const struct frame *inner = task->top; inner != frame; inner = inner->caller)
		suspect |= inner->loaded_sp;
	frame_unwind_to(task, frame->caller);
	if (diversion == DIVERSION_HOOK)
		frame_push(task, FRAME_HOOKED, address, slot);
	if (suspect && !is_kernel(ip))
		call_verify(cpu, task);
	else if (diversion == DIVERSION_UNKNOWN)
		frame_restart(task, FRAME_UNSEEN, 0);
}

void call_return(struct cpu *cpu, u64 from, u64 ip, u64 sp)
{
	struct task *task = &cpu->task;
	struct frame *frame = task->top, *moved;
	u64 slot = sp - sizeof(u64);

	for (; frame->kind <= FRAME_SIGNAL; frame = frame->caller) {
		if (frame->slot == slot) {
			call_return_from(cpu, task, frame, ip);
			return;
		}
	}

	if (!is_kernel(ip) && switch_return(cpu, task, ip, sp))
		return;
	/* The function has loaded SP earlier, and has since worked on from an unknown place. */
	if (task->top->loaded_sp && !task->left_sp) {
		frame_restart(task, FRAME_UNSEEN, 0);
		return;
	}
	/* The kernel's entry code moves its return address to make room for pt_regs. */
	moved = task->top->kind == FRAME_THUNK && is_kernel(ip) ? task->top->caller : task->top;
	if (moved->kind == FRAME_CALL && moved->address == ip) {
		call_return_from(cpu, task, moved, ip);
		return;
	}
	/* PUSH and RET together are a jump. */
	if (is_kernel(ip) ||
	    (task->top->caller && !task->left_sp && task->top->slot - slot <= MAX_PUSHED_BYTES))
		return;
	if (frame->kind == FRAME_UNSEEN && !task->left_sp)
		frame_unwind_to(task, frame);
	else
		switch_jump(cpu, task, from, ip, sp);
}
