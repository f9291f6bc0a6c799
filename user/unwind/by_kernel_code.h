/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds a kernel frame's caller from the running code and the stack's bytes, with no table. */
#ifndef UNSKEW_UNWIND_BY_KERNEL_CODE_H
#define UNSKEW_UNWIND_BY_KERNEL_CODE_H

#include "unwind/answer.h"

void unskew_answer_by_code(const struct evidence *evidence, struct site *site,
			   const struct regs *regs, struct answer *answer);
/* Whether @answer has a caller, from which control can have come to @site. */
bool unskew_answer_fits(const struct evidence *evidence, const struct answer *answer,
			const struct site *site);

#endif
