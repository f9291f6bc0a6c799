/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef UNSKEW_ENTRY_H
#define UNSKEW_ENTRY_H

#include <asm/ptrace.h>
#include <uapi/unskew.h>

/*
 * Fills @user with the registers at which the current task entered the kernel, for a PMI that
 * interrupted it there with @pmi_regs. Returns flags for the sample. Context: overflow handler.
 */
u32 unskew_entry_read_regs(struct unskew_regs *user, const struct pt_regs *pmi_regs,
			   const struct unskew_regs *pebs);

#endif
