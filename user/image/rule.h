/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How to get from a frame's registers to its caller's. CFI and the code both give such rules. */
#ifndef UNSKEW_IMAGE_RULE_H
#define UNSKEW_IMAGE_RULE_H

#include <elfutils/libdw.h>

#include "image/binary.h"

#define CALLEE_SAVED_REGS \
	(BIT(REG_BX) | BIT(REG_BP) | BIT(REG_12) | BIT(REG_13) | BIT(REG_14) | BIT(REG_15))
/* What a step has to get right for the next one. */
#define FRAME_REGS (BIT(REG_SP) | BIT(REG_IP))
#define UNWOUND_REGS (FRAME_REGS | CALLEE_SAVED_REGS)

enum {
	BASE_CFA = NR_REGS,
	BASE_EXPRESSION,
};

/* The value is base + offset, or if @in_memory, what is stored there. */
struct location {
	const Dwarf_Op *ops; /* for BASE_EXPRESSION, with @offset for their number */
	s32 offset;
	u8 reg; /* the register that it restores */
	u8 base; /* an enum reg, or one of the above */
	u16 in_memory;
};

struct rule {
	struct location cfa;
	u32 kept; /* the registers that still have the caller's values */
	u32 span; /* of an ordinary rule that saves only just below the CFA: the bytes that takes; else 0 */
	u8 nr_saved;
	bool root; /* there is no caller */
	bool signal; /* the caller was interrupted */
	bool framed; /* BP points at the caller's BP, with the return address above it */
	struct location saved[NR_REGS]; /* the return address first */
};

static inline bool location_is(const struct location *location, u8 base, s32 offset)
{
	return location->base == base && location->offset == offset;
}

/* Whether the return address is where a call put it. */
static inline bool rule_is_ordinary(const struct rule *rule)
{
	return !rule->root && !rule->signal && rule->cfa.base < NR_REGS &&
	       rule->saved[0].in_memory && location_is(&rule->saved[0], BASE_CFA, -8);
}

static inline const struct location *rule_location(const struct rule *rule, enum reg reg)
{
	for (u32 i = 0; i < rule->nr_saved; i++)
		if (rule->saved[i].reg == reg)
			return &rule->saved[i];
	return NULL;
}

GHashTable *unskew_rule_table_new(void);
/* An expression, whose @ops are copied to last as long as the binary. */
struct location unskew_location_of_ops(struct binary *binary, const Dwarf_Op *ops, u32 count);
/* Returns the binary's one copy of such a rule. It sets @span, and @framed where the rule shows that. */
const struct rule *unskew_rule_intern(struct binary *binary, struct rule *rule);
/* "cfa=sp+16 ip=[cfa-8] bp=[cfa-16]" */
void unskew_rule_format(const struct rule *rule, GString *out);

#endif
