/* SPDX-License-Identifier: GPL-2.0-only */
/* Loops whose state at each instruction follows from the IP alone. */
#ifndef UNSKEW_LOOPS_H
#define UNSKEW_LOOPS_H

#include <uapi/unskew.h>

#include "base/base.h"

/*
 * Counts in AX, copies it to DX, pushes it, and pops it into CX. R8 holds the SP from before the
 * push. The labels are those instructions, and what follows them.
 */
void counting_loop(void);
void counting_loop_to(u64 count);
extern const char loop_count[], loop_copy[], loop_push[], loop_pop[], loop_test[], loop_jump[],
	loop_end[];

/* Spins with these values in SP and BP, and touches neither's memory. */
void spin_with(const void *sp, u64 bp);
extern const char spin_loop[], spin_end[];
/* 64 bytes of code, none of which follows a call. */
extern const char no_calls[];

static inline bool in_counting_loop(u64 ip)
{
	return ip >= (uintptr_t)loop_count && ip < (uintptr_t)loop_end;
}

/* Whether the PMI struck that loop itself. */
static inline bool is_in_spin(const struct unskew_sample *sample)
{
	u64 ip = sample->pmi.value[UNSKEW_REG_IP];

	return !(sample->flags & UNSKEW_SAMPLE_PMI_IN_KERNEL) && ip >= (uintptr_t)spin_loop &&
	       ip < (uintptr_t)spin_end;
}

#endif
