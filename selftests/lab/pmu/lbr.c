// SPDX-License-Identifier: GPL-2.0-only
/* The last branch record: a ring of taken branches, or a call stack. */
#include "softpmu.h"

#define SELECT_NOT_KERNEL BIT(0)
#define SELECT_NOT_USER BIT(1)
#define SELECT_CALL_STACK BIT(9)
#define INFO_MAX_CYCLES 0xffff

static bool is_filtered(const struct lbr *lbr, const struct transfer *transfer)
{
	static const u16 suppressed_by[] = {
		[BRANCH_CONDITIONAL] = BIT(2),	 [BRANCH_CALL] = BIT(3),
		[BRANCH_INDIRECT_CALL] = BIT(4), [BRANCH_RETURN] = BIT(5),
		[BRANCH_INDIRECT_JUMP] = BIT(6), [BRANCH_JUMP] = BIT(7),
		[BRANCH_SYSCALL] = BIT(8),	 [BRANCH_FAR_RETURN] = BIT(8),
		[BRANCH_FAR] = BIT(8),		 [BRANCH_INTERRUPT] = BIT(8),
	};

	return lbr->select & (suppressed_by[transfer->branch] |
			      (is_kernel(transfer->to) ? SELECT_NOT_KERNEL : SELECT_NOT_USER));
}

static void pop(struct lbr *lbr)
{
	lbr->from[lbr->top] = 0;
	lbr->to[lbr->top] = 0;
	lbr->top = (lbr->top - 1) % NR_LBR;
}

void lbr_transfer(struct cpu *cpu, const struct transfer *transfer)
{
	bool fell_through = transfer->to == transfer->next;
	struct lbr *lbr = &cpu->lbr;

	if ((cpu->status & STATUS_LBR_FROZEN) || is_filtered(lbr, transfer))
		return;
	if (transfer->branch == BRANCH_CONDITIONAL && fell_through)
		return;
	if (lbr->select & SELECT_CALL_STACK) {
		if (transfer->branch == BRANCH_CALL && fell_through)
			return;
		if (transfer->branch == BRANCH_RETURN) {
			pop(lbr);
			return;
		}
	}

	lbr->top = (lbr->top + 1) % NR_LBR;
	lbr->from[lbr->top] = transfer->from;
	lbr->to[lbr->top] = transfer->to;
	lbr->info[lbr->top] = MIN(cpu->cycles - lbr->cycles, INFO_MAX_CYCLES);
	lbr->cycles = cpu->cycles;
}
