// SPDX-License-Identifier: GPL-2.0-only
/*
 * task_pt_regs() is stale until the entry code has built it, and a PMI that just misses user code
 * lands exactly there. The entry code pushes a struct pt_regs from its end, onto the entry stack
 * or the task's, and the exit code pops one: a register is in its slot if the stack pointer is at
 * or below that, and still in the CPU otherwise.
 */
#include <linux/sched/task_stack.h>
#include <asm/cpu_entry_area.h>
#include <asm/special_insns.h>

#include "entry.h"
#include "regs.h"
#include "unwind.h"

/* The entry and exit code borrow these, so they may hold the kernel's values. */
#define BORROWED_REGS (BIT(UNSKEW_REG_AX) | BIT(UNSKEW_REG_SI) | BIT(UNSKEW_REG_DI))
/* The bits of CR3 that the user and kernel page tables of a task share. */
#define CR3_TABLE_PAIR GENMASK_ULL(51, PAGE_SHIFT + 1)

static u32 mode_flags(const struct pt_regs *frame)
{
	return user_64bit_mode((struct pt_regs *)frame) ? 0 : UNSKEW_SAMPLE_32BIT;
}

/*
 * Reads the user's registers while @frame is partly built or partly popped, from that and from the
 * @live ones of the PMI. One of BORROWED_REGS is given only if a PEBS record from user code has the
 * same value.
 */
static void read_partial_frame(struct unskew_regs *user, const struct pt_regs *frame,
			       const struct pt_regs *live, const struct unskew_regs *pebs)
{
	bool from_user = unskew_regs_have(pebs, UNSKEW_REG_IP) &&
			 !unskew_is_kernel_address(pebs->value[UNSKEW_REG_IP]);

	for (int reg = 0; reg < UNSKEW_NR_REGS; reg++) {
		const unsigned long *slot = unskew_reg_slot(frame, reg);
		bool pushed = (unsigned long)slot >= live->sp;
		u64 value = pushed ? READ_ONCE_NOCHECK(*slot) : *unskew_reg_slot(live, reg);

		if (BIT(reg) & BORROWED_REGS &&
		    !(from_user && unskew_regs_have(pebs, reg) && pebs->value[reg] == value))
			continue;
		unskew_regs_set(user, reg, value);
	}
}

/*
 * SYSCALL and SYSRET keep the IP and the flags in registers, and do not switch stacks. Of the
 * other registers, the code next to them borrows only SP.
 */
static u32 read_syscall_gap(struct unskew_regs *user, const struct pt_regs *live)
{
	u64 sp = live->sp;

	if (!user_64bit_mode(task_pt_regs(current)))
		return UNSKEW_SAMPLE_32BIT | UNSKEW_SAMPLE_USER_REGS_UNSURE;

	/* The entry code has parked the user's SP, and is switching page tables or stacks. */
	if (unskew_is_kernel_address(sp) || !((sp ^ __native_read_cr3()) & CR3_TABLE_PAIR))
		sp = this_cpu_read(cpu_tss_rw.x86_tss.sp2);
	unskew_regs_load(user, live);
	unskew_regs_set(user, UNSKEW_REG_IP, live->cx);
	unskew_regs_set(user, UNSKEW_REG_FLAGS, live->r11);
	unskew_regs_set(user, UNSKEW_REG_SP, sp);
	return 0;
}

/* Reads the user's registers from @frame, and returns flags for the sample. */
static u32 read_frame(struct unskew_regs *user, struct pt_regs *frame, const struct pt_regs *live,
		      const struct unskew_regs *pebs)
{
	/* A kernel thread on its way to its first exec has no user side yet. */
	if (!user_mode(frame))
		return UNSKEW_SAMPLE_KERNEL_THREAD;
	if (live->sp > (unsigned long)frame && live->sp <= (unsigned long)(frame + 1))
		read_partial_frame(user, frame, live, pebs);
	else
		unskew_regs_load(user, frame);
	/* In the system call stub, AX's slot is kept for the result. */
	if (live->sp == (unsigned long)frame && (long)frame->orig_ax >= 0)
		unskew_regs_keep(user, ~(u32)BIT(UNSKEW_REG_AX));
	return mode_flags(frame);
}

/* An IRET to user mode has faulted, and that fault's frame lies where the registers would be. */
static bool is_bad_iret(const struct pt_regs *frame, unsigned long sp)
{
	const struct pt_regs *fault = (struct pt_regs *)PTR_ALIGN_DOWN(&frame->ip, 16) - 1;

	return sp <= (unsigned long)&fault->ip && (u16)fault->cs == __KERNEL_CS &&
	       fault->sp == (unsigned long)&frame->ip;
}

/* #DB and #MC start on stacks of their own, and move to the task's only if they are from user mode. */
static struct pt_regs *user_frame_on_exception_stack(unsigned long sp)
{
	const struct cpu_entry_area *area = get_cpu_entry_area(smp_processor_id());
	unsigned long outer_sp;
	struct pt_regs *frame;

	if (sp - (unsigned long)&area->estacks >= sizeof(area->estacks))
		return NULL;
	frame = (struct pt_regs *)unskew_unwind_find_stack(sp, &outer_sp).end;
	return frame && user_mode(frame - 1) ? frame - 1 : NULL;
}

u32 unskew_entry_read_regs(struct unskew_regs *user, const struct pt_regs *pmi_regs,
			   const struct unskew_regs *pebs)
{
	struct entry_stack *entry_stack = cpu_entry_stack(smp_processor_id());
	struct pt_regs *entry_frame = (struct pt_regs *)(entry_stack + 1) - 1;
	struct pt_regs *frame = task_pt_regs(current);
	unsigned long sp = pmi_regs->sp;
	u32 flags = 0;

	if (current->flags & (PF_KTHREAD | PF_IO_WORKER))
		return UNSKEW_SAMPLE_KERNEL_THREAD;

	if (sp >= (unsigned long)entry_stack && sp <= (unsigned long)(entry_stack + 1)) {
		if (is_bad_iret(entry_frame, sp))
			flags = UNSKEW_SAMPLE_USER_REGS_UNSURE;
		else if (sp <= (unsigned long)&entry_frame->ip)
			frame = entry_frame;
		else if (mode_flags(frame)) /* SYSENTER starts here; otherwise this is an exit */
			flags = UNSKEW_SAMPLE_USER_REGS_UNSURE;
	} else if (sp < PAGE_OFFSET ||
		   (sp > (unsigned long)&frame->ip && sp <= (unsigned long)(frame + 1))) {
		return read_syscall_gap(user, pmi_regs);
	}
	frame = user_frame_on_exception_stack(sp) ?: frame;

	/* An exec replaces the memory first, and the registers last. */
	if (current->in_execve)
		flags = UNSKEW_SAMPLE_USER_REGS_UNSURE;
	return flags | read_frame(user, frame, pmi_regs, pebs);
}
