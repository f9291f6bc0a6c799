/* SPDX-License-Identifier: GPL-2.0-or-later */
/* No call leads to the kernel's entry code. What it has interrupted shows in the stack's bytes. */
#ifndef UNSKEW_UNWIND_BY_ENTRY_H
#define UNSKEW_UNWIND_BY_ENTRY_H

#include "unwind/answer.h"

/* For entry code: the interrupted code, or the root if it was entered from user mode or starts a task. */
void unskew_answer_by_entry(const struct evidence *evidence, struct site *site,
			    const struct regs *regs, struct answer *answer);
/* For a function that saves the registers for an entry stub, over its own return address: the stub. */
void unskew_answer_for_saver(const struct evidence *evidence, const struct regs *regs,
			     struct answer *answer);

#endif
