// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tasks that handle their return addresses themselves, as the code of JIT compilers does.
 *
 * Such code moves a return address to add or drop arguments, and returns by a jump. So a call is
 * not tied to its slot here: it lasts until control comes to its address, or until that address is
 * no longer on the stack or in a register.
 */
#include "frame.h"

#define MAX_MOVED_BYTES (64 << 10)
#define MAX_STEP_OF_SP (1 << 20) /* more is a switch of stacks */
#define MAX_INTERPRETER_BYTES (1 << 20)
#define MAX_INLINED 64
#define RET_AND_POP 0xc2
#define V8_ENTRY_FRAME 0x89e56a024883ec08 /* mov %rsp,%rbp; push $2; sub $8,%rsp */
#define HOTSPOT_FRAME 0x5055488bec /* push %rax (the return address); push %rbp; mov %rsp,%rbp */
#define HOTSPOT_SENDER_SP 0x4c8d6c2408 /* lea 8(%rsp),%r13 */
#define V8_PUSH_RETURN 0x4881c30000000053 /* add $offset,%rbx; push %rbx */
#define V8_PUSH_RETURN_MASK 0xffffff0000ffffff
#define V8_DISPATCH 0xd1ff /* call *%rcx, as it is read from memory */

enum handiwork handiwork_of(u64 *history, const u8 *code, size_t size)
{
	const u64 five_bytes = BIT(40) - 1;

	for (size_t i = 0; i < size; i++)
		*history = *history << 8 | code[i];
	if (code[0] == RET_AND_POP || *history == V8_ENTRY_FRAME ||
	    (*history & five_bytes) == HOTSPOT_FRAME)
		return HANDIWORK_CONVENTION;
	if ((*history & V8_PUSH_RETURN_MASK) == V8_PUSH_RETURN)
		return HANDIWORK_PUSH_RETURN;
	return (*history & five_bytes) == HOTSPOT_SENDER_SP ? HANDIWORK_SENDER_SP : HANDIWORK_NONE;
}

void handmade_note(unsigned int index, void *kind)
{
	enum handiwork handiwork = GPOINTER_TO_INT(kind);
	struct cpu *cpu = &cpus[index];

	if (!settings.following)
		return;
	if (handiwork == HANDIWORK_CONVENTION)
		cpu->task.handmade = true;
	else if (cpu->task.handmade)
		cpu->task.calling_sp =
			guest_reg(cpu, SP) - (handiwork == HANDIWORK_PUSH_RETURN ? sizeof(u64) : 0);
}

static bool is_in_register(struct cpu *cpu, const struct boundary *at, u64 address)
{
	struct regs regs;

	guest_regs_at(cpu, at, &regs);
	for (int reg = 0; reg < IP; reg++)
		if (regs.value[reg] == address)
			return true;
	return false;
}

/* The slot at or above @sp that holds the return address of @frame, or 0. */
static u64 find_slot(struct cpu *cpu, const struct frame *frame, u64 sp)
{
	if (frame->slot >= sp && guest_read_word(cpu, frame->slot) == frame->address)
		return frame->slot;
	for (u64 slot = sp; slot < frame->caller->slot && slot - sp < MAX_MOVED_BYTES;
	     slot += sizeof(u64))
		if (guest_read_word(cpu, slot) == frame->address)
			return slot;
	return 0;
}

/* Ends the calls that are over now that SP is at @sp, and finds the innermost of the others. */
static void settle(struct cpu *cpu, struct task *task, const struct boundary *at, u64 sp)
{
	while (task->top->kind <= FRAME_THUNK) {
		const struct frame *top = task->top;
		u64 address = top->address, slot = find_slot(cpu, top, sp);

		if (slot == top->slot || (top->kind == FRAME_THUNK && top->slot >= sp) ||
		    (!slot && top->kind == FRAME_CALL && sp <= top->caller->slot &&
		     is_in_register(cpu, at, address)))
			return;
		slot = top->kind == FRAME_CALL ? slot : 0;
		frame_unwind_to(task, top->caller);
		if (slot)
			frame_push(task, FRAME_CALL, address, slot);
	}
}

/*
 * A JIT that gives up optimized code rebuilds the frames of the calls that it had inlined, and
 * returns into them. No call has made those, so they are taken from their frame pointers, provided
 * that these lead to the innermost call that was made.
 */
static bool adopt_rebuilt(struct cpu *cpu, struct task *task, u64 bp, u64 floor, int limit)
{
	u64 slot = bp + sizeof(u64);

	if (slot == task->top->slot)
		return true;
	if (!limit || bp < floor || slot > task->top->slot ||
	    !adopt_rebuilt(cpu, task, guest_read_word(cpu, bp), slot, limit - 1))
		return false;
	frame_push(task, FRAME_CALL, guest_read_word(cpu, slot), slot);
	return true;
}

/* V8 may copy its interpreter's entry for each function, so that can be anywhere. */
static bool is_in_interpreter(struct cpu *cpu, u64 pushed, u64 jump)
{
	return pushed - jump + MAX_INTERPRETER_BYTES < 2 * MAX_INTERPRETER_BYTES ||
	       (u16)guest_read_word(cpu, pushed - sizeof(u16)) == V8_DISPATCH;
}

bool handmade_transfer(struct cpu *cpu, const struct transfer *transfer, const struct boundary *at,
		       u64 sp)
{
	struct task *task = &cpu->task;
	u64 calling_sp = task->calling_sp, pushed;

	if (!task->handmade || transfer->branch > BRANCH_RETURN ||
	    (task->left_sp && sp - task->left_sp + MAX_STEP_OF_SP > 2 * MAX_STEP_OF_SP))
		return false;
	task->calling_sp = 0;
	task->left_sp = 0;
	if (transfer->branch == BRANCH_CALL || transfer->branch == BRANCH_INDIRECT_CALL) {
		settle(cpu, task, at, sp + sizeof(u64));
		frame_push(task, transfer->to == transfer->next ? FRAME_THUNK : FRAME_CALL,
			   transfer->next, sp);
		return true;
	}
	if (task->top->kind == FRAME_CALL && task->top->address == transfer->to &&
	    (transfer->branch == BRANCH_RETURN || sp > task->top->slot)) {
		frame_unwind_to(task, task->top->caller);
		return true;
	}
	settle(cpu, task, at, sp);
	if (transfer->branch == BRANCH_RETURN)
		adopt_rebuilt(cpu, task, guest_reg_at(cpu, at, BP), sp, MAX_INLINED);
	pushed = sp == calling_sp ? guest_read_word(cpu, sp) : 0;
	if (pushed && transfer->branch == BRANCH_INDIRECT_JUMP &&
	    is_in_interpreter(cpu, pushed, transfer->from))
		frame_push(task, FRAME_CALL, pushed, sp);
	return true;
}
