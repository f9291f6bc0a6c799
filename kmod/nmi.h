/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef UNSKEW_NMI_H
#define UNSKEW_NMI_H

#include <asm/ptrace.h>

struct unskew_interrupt {
	struct pt_regs *regs;
	u64 tsc;
};

int unskew_nmi_init(void);
void unskew_nmi_exit(void);
/* What the NMI now running on this CPU interrupted, or NULL outside one. */
const struct unskew_interrupt *unskew_nmi_current(void);

#endif
