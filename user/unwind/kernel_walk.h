/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Walks the kernel's stacks with three witnesses: the code, the ORC tables, and the chain that the
 * kernel's own unwinder has made. Where the code has a caller that fits, that holds. The best stack
 * and check take the same walk, so that no stack that check accuses is exact.
 */
#ifndef UNSKEW_UNWIND_KERNEL_WALK_H
#define UNSKEW_UNWIND_KERNEL_WALK_H

#include "unwind/answer.h"

struct kernel_step {
	struct regs regs;
	struct site *site; /* where its rule is: for a frame that int3 has interrupted, that int3 */
	bool at_int3;
	const struct orc_entry *entry; /* NULL if the capture has none */
	struct answer code;
	struct answer orc;
	struct answer chain;
	bool code_holds; /* it has a root, or has read a caller that fits */
	bool chain_unbroken; /* it has had every frame so far, so that a fault here is its first */
};

struct kernel_walk {
	const struct evidence *evidence;
	enum chain_kind kind;
	const struct chain *chain;
	u32 next_link;
	bool on_chain; /* the current frame is the chain's, just before @next_link */
	struct kernel_step step;
};

void unskew_kernel_walk_start(struct kernel_walk *walk, const struct evidence *evidence,
			      const struct regs *regs, enum chain_kind kind);
/* Sets @answer to the one to believe, with its doubts. Its caller, if it has one, fits. */
void unskew_kernel_walk_choose(const struct kernel_walk *walk, struct answer *answer);
/* Moves on to the caller in @answer. */
void unskew_kernel_walk_on(struct kernel_walk *walk, const struct answer *answer);

/* The one that stands for the kernel's unwinder in @step. */
const struct answer *unskew_kernel_witness(const struct kernel_step *step);
/* Whether the ORC entry has the right caller, but another BP for it than the code. */
bool unskew_kernel_loses_bp(const struct kernel_step *step);
/* Whether @answer is what the code says. */
bool unskew_kernel_agrees(const struct kernel_step *step, const struct answer *answer);

#endif
