/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The frame-pointer walk that was made at the PMI. */
#ifndef UNSKEW_UNWIND_BY_FP_H
#define UNSKEW_UNWIND_BY_FP_H

#include "unwind/memory.h"

/* The link for the frame that @bp points at, or NULL. */
const struct chain_link *unskew_fp_link(const struct chain *chain, u64 bp);
/* Sets the IP, SP and BP of the caller of the frame that @regs' BP points at. */
enum stack_end unskew_fp_step(const struct chain *chain, const struct regs *regs,
			      const struct stack_copy *copy, struct regs *caller);

#endif
