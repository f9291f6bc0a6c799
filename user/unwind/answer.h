/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What one witness says of a kernel frame's caller. */
#ifndef UNSKEW_UNWIND_ANSWER_H
#define UNSKEW_UNWIND_ANSWER_H

#include "unwind/evidence.h"

/* The kernel's stacks have no room for more. Made-up frames may lead in a circle. */
#define MAX_KERNEL_FRAMES 8192
enum answer_kind {
	ANSWER_NONE, /* the capture lacks what it would need */
	ANSWER_STOP, /* it gives up */
	ANSWER_ROOT,
	ANSWER_CALLER,
};

struct answer {
	enum answer_kind kind;
	enum frame_source source;
	struct regs regs; /* the caller's; without an IP if that is not in the stack copy */
	struct site *site; /* of that IP; NULL if the kernel can have no code there */
	bool interrupted; /* it is no return address */
	const struct rule *rule; /* the code's, where that gave the answer */
	u32 doubts;
};

static inline void answer_set_caller(struct answer *answer, const struct space *space, u64 ip,
				     bool interrupted)
{
	answer->kind = ANSWER_CALLER;
	regs_set(&answer->regs, REG_IP, ip);
	answer->interrupted = interrupted;
	answer->site = ip >= FIRST_CODE_ADDRESS ? space_site(space, ip, !interrupted) : NULL;
}

static inline u64 answer_ip(const struct answer *answer)
{
	return regs_has(&answer->regs, REG_IP) ? answer->regs.value[REG_IP] : 0;
}

static inline u64 answer_sp(const struct answer *answer)
{
	return regs_has(&answer->regs, REG_SP) ? answer->regs.value[REG_SP] : 0;
}

#endif
