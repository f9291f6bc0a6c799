/* SPDX-License-Identifier: GPL-2.0-only */
/* Seeded random records of every type, for round trips. */
#ifndef UNSKEW_UNIT_USK_RECORDS_H
#define UNSKEW_UNIT_USK_RECORDS_H

#include "capture/record.h"

/* Makes the same records whenever it has the same seed. */
struct source {
	GRand *random;
	u64 time;
	u32 max_stack;
	u8 *memory; /* all threads' stacks show parts of this */
	struct regs regs;
	struct chain_link links[40];
	struct code_line lines[6];
	struct branch branches[32];
	struct hook hooks[5];
};

struct source new_source(u32 seed, u32 max_stack);
void free_source(struct source *source);
u32 below(struct source *source, u32 limit);
void make_record(struct source *source, struct record *record);
bool same_record(const struct record *a, const struct record *b);

#endif
