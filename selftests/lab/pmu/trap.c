// SPDX-License-Identifier: GPL-2.0-only
/*
 * Handlers that change the place they return to: to fix up a fault, to step a probed instruction
 * out of line, or to emulate the call or the return that an INT3 stands in for.
 */
#include "frame.h"

#define PT_REGS_IP 128

struct iret_frame {
	u64 ip, cs, flags, sp;
};

/* Entry code calls with SP at @sp. It may have moved the CPU's frame before it saved the rest. */
void trap_note_pt_regs(struct cpu *cpu, struct frame *frame, u64 sp)
{
	struct iret_frame saved;

	if (!frame->iret_frame && guest_read(cpu, sp + PT_REGS_IP, &saved, sizeof(saved)) &&
	    saved.ip == frame->address && saved.sp == frame->slot + sizeof(u64))
		frame->iret_frame = sp + PT_REGS_IP;
}

/* Whether the handler of @frame has so far given it another IP, and with which SP. */
bool trap_is_redirected(struct cpu *cpu, const struct frame *frame, u64 *ip, u64 *sp)
{
	struct iret_frame saved;

	if (!frame->iret_frame || !guest_read(cpu, frame->iret_frame, &saved, sizeof(saved)))
		return false;
	*ip = saved.ip;
	*sp = saved.sp;
	return saved.ip != frame->address;
}

/* Opens the call that a handler has made for the INT3 before @from, if it has. */
bool trap_follow_call(struct cpu *cpu, struct task *task, u64 from, u64 from_sp, u64 ip, u64 sp)
{
	u64 pushed;

	/* With the IP still at the INT3, the handler is only half done. */
	if (sp != from_sp - sizeof(u64) || from - ip <= 1)
		return false;
	pushed = guest_read_word(cpu, sp);
	if (pushed - from >= MAX_INSN_SIZE)
		return false;
	frame_push(task, FRAME_CALL, pushed, sp);
	return true;
}

/* Takes @task back from the interrupt of kernel code that is its innermost frame. */
void trap_return(struct cpu *cpu, struct task *task, u64 ip, u64 sp)
{
	u64 from = task->top->address, from_sp = task->top->slot + sizeof(u64);
	struct frame *caller = task->top->caller;

	frame_unwind_to(task, caller);
	if (ip == from || trap_follow_call(cpu, task, from, from_sp, ip, sp))
		return;
	/* An emulated return stores the IP and SP in either order. */
	if (caller->kind == FRAME_CALL && caller->slot == from_sp &&
	    (sp > from_sp || ip == caller->address))
		call_return_from(cpu, task, caller, ip);
}
