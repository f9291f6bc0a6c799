// SPDX-License-Identifier: GPL-2.0-only
/*
 * For a precise event, perf gives the overflow handler a patched copy of the interrupted registers.
 * Every local NMI handler sees the real ones, so one ahead of perf's notes where they are, and one
 * behind it forgets them.
 */
#include <linux/hardirq.h>
#include <linux/percpu.h>
#include <asm/nmi.h>

#include "compat.h"
#include "nmi.h"

#define FIRST_NAME "unskew_first"
#define LAST_NAME "unskew_last"

static DEFINE_PER_CPU(struct unskew_interrupt, interrupt_now);

static int note_interrupt(unsigned int type, struct pt_regs *regs)
{
	__this_cpu_write(interrupt_now.tsc, rdtsc());
	__this_cpu_write(interrupt_now.regs, regs);
	return NMI_DONE;
}

static int forget_interrupt(unsigned int type, struct pt_regs *regs)
{
	__this_cpu_write(interrupt_now.regs, NULL);
	return NMI_DONE;
}

const struct unskew_interrupt *unskew_nmi_current(void)
{
	const struct unskew_interrupt *interrupt = this_cpu_ptr(&interrupt_now);

	return in_nmi() && interrupt->regs ? interrupt : NULL;
}

int __init unskew_nmi_init(void)
{
	int err = register_nmi_handler(NMI_LOCAL, forget_interrupt, 0, LAST_NAME);

	if (err)
		return err;
	err = register_nmi_handler(NMI_LOCAL, note_interrupt, NMI_FLAG_FIRST, FIRST_NAME);
	if (err)
		unregister_nmi_handler(NMI_LOCAL, LAST_NAME);
	return err;
}

void unskew_nmi_exit(void)
{
	unregister_nmi_handler(NMI_LOCAL, FIRST_NAME);
	unregister_nmi_handler(NMI_LOCAL, LAST_NAME);
}
