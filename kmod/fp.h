/* SPDX-License-Identifier: GPL-2.0-only */
/* Frame-pointer walks. Each returns why it stopped. Context: the overflow handler. */
#ifndef UNSKEW_FP_H
#define UNSKEW_FP_H

#include <asm/ptrace.h>

#include "stack.h"

/* @stack runs from the stack pointer to the top. */
enum unskew_stop unskew_fp_walk_user(struct unskew_output *out, struct unskew_chain *chain,
				     struct unskew_range stack, unsigned long bp,
				     const struct unskew_config *config, bool is_32bit);
enum unskew_stop unskew_fp_walk_kernel(struct unskew_output *out, struct unskew_chain *chain,
				       struct unskew_range stack, unsigned long bp, u32 max_frame);

#endif
