/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Applies the kernel's ORC entries to the captured stacks, as its own unwinder is meant to. */
#ifndef UNSKEW_UNWIND_BY_ORC_H
#define UNSKEW_UNWIND_BY_ORC_H

#include "unwind/answer.h"

/* Returns the entry for @site, or NULL if the capture has none. */
const struct orc_entry *unskew_answer_by_orc(const struct evidence *evidence,
					     const struct site *site, const struct regs *regs,
					     struct answer *answer);
bool unskew_orc_applies(const struct evidence *evidence);
/* The kernel frames at the PMI, by the tables alone and with nothing checked. */
void unskew_stack_by_orc(const struct evidence *evidence, struct stack *stack);

static inline bool orc_has_regs(const struct orc_entry *entry)
{
	return entry->type == ORC_REGS || entry->type == ORC_REGS_PARTIAL;
}

#endif
