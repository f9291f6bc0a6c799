/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef UNSKEW_NMI_H
#define UNSKEW_NMI_H

#include <asm/ptrace.h>

struct unskew_interrupt {
	struct pt_regs *regs;
	u64 tsc;
};

/* These two register and remove the NMI handlers. Context: the module's load and unload. */
int unskew_nmi_init(void);
void unskew_nmi_exit(void);
/*
 * What the NMI now running on this CPU interrupted, or NULL outside one. Context: any that cannot
 * be preempted.
 */
const struct unskew_interrupt *unskew_nmi_current(void);

#endif
