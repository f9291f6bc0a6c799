/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sums stacks into a call tree by name: events at the top, then thread names, then frames. */
#ifndef UNSKEW_REPORT_PROFILE_H
#define UNSKEW_REPORT_PROFILE_H

#include "decode/decoder.h"
#include "decode/label.h"

struct profile_node {
	struct profile_node *parent;
	const char *name; /* these three are interned: compare the pointers */
	const char *dso; /* NULL for a node that is no function */
	const char *line; /* NULL unless the profile is @by_line */
	struct profile_node *first_child;
	struct profile_node *last_used; /* of its children */
	struct profile_node *next_sibling;
	/* Of the stacks whose leaf this is. The weight is the sum of their periods. */
	u64 samples;
	u64 latency;
	u64 weight[NR_VERDICTS];
};

struct profile {
	struct profile_node root;
	GHashTable *nodes;
	/* By site, so a profile must not be added to once its decoder is closed. */
	GHashTable *labels;
	bool by_line; /* a function has a node for each of its source lines */
};

void unskew_profile_init(struct profile *profile);
void unskew_profile_clear(struct profile *profile);
/* Adds the decoder's stack. One without a root hangs from a node such as "[no-cfi]". */
void unskew_profile_add(struct profile *profile, const struct decoder *decoder);
/* The same for another stack of the decoder's sample, with its weight in the given column. */
void unskew_profile_add_stack(struct profile *profile, const struct decoder *decoder,
			      const struct stack *stack, enum verdict column);
/* The same, under any @group in the place of the thread's name. */
void unskew_profile_add_under(struct profile *profile, const struct decoder *decoder,
			      const char *group, const struct stack *stack, enum verdict column);
/* The next node of a depth-first walk below @top, or NULL. *@depth follows it. */
const struct profile_node *unskew_profile_next(const struct profile_node *top,
					       const struct profile_node *node, u32 *depth);

static inline u64 node_weight(const struct profile_node *node)
{
	u64 sum = 0;

	for (int verdict = 0; verdict < NR_VERDICTS; verdict++)
		sum += node->weight[verdict];
	return sum;
}

#endif
