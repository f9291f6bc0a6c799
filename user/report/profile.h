/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Sums equal stacks, by the names of their frames. A stack is a path of labels from the root: its
 * event, its group, which is usually the thread's name, and then its frames. Paths are kept in
 * pieces, which they share as far as they are equal. That takes one search for many frames, and
 * little more than four bytes for a frame that is not shared.
 */
#ifndef UNSKEW_REPORT_PROFILE_H
#define UNSKEW_REPORT_PROFILE_H

#include "decode/decoder.h"
#include "decode/label.h"
#include "report/label_list.h"
#include "report/memo.h"

enum {
	DEPTH_OF_EVENT,
	DEPTH_OF_GROUP,
	DEPTH_OF_FRAMES
};

struct profile_stack {
	const struct path_piece *last;
	u64 samples;
	u64 latency;
	u64 weight[NR_VERDICTS]; /* the sum of their periods */
};

struct profile_event {
	const char *name;
	u32 index; /* in the capture */
	u32 label; /* the number of @name */
	GArray *stacks; /* of struct profile_stack */
};

struct profile {
	GPtrArray *events; /* in the capture's order */
	struct label_list labels;
	bool by_line; /* a function has a label for each of its source lines */
	GHashTable *pieces;
	GPtrArray *slabs; /* the pieces' memory */
	size_t left_in_slab;
	/* These three save looking up the same labels for each sample. */
	struct memo site_labels;
	u32 end_labels[NR_ENDS]; /* 0 until it is needed; that number is the first event's */
	u32 last_group; /* likewise */
	GArray *path; /* scratch */
};

void unskew_profile_init(struct profile *profile);
void unskew_profile_clear(struct profile *profile);
/* Adds the decoder's stack. One without a root hangs from a label such as "[no-cfi]". */
void unskew_profile_add(struct profile *profile, const struct decoder *decoder);
/* The same for another stack of the decoder's sample, with its weight in the given column. */
void unskew_profile_add_stack(struct profile *profile, const struct decoder *decoder,
			      const struct stack *stack, enum verdict column);
/* The same, under any @group in the place of the thread's name. */
void unskew_profile_add_under(struct profile *profile, const struct decoder *decoder,
			      const char *group, const struct stack *stack, enum verdict column);
/* The event with the interned @name, or NULL if the profile has no sample of it. */
struct profile_event *unskew_profile_event(const struct profile *profile, const char *name);
/* Makes @path the u32 numbers of the stack's labels, and returns them. */
const u32 *unskew_profile_path(const struct profile_stack *stack, GArray *path);
/* Orders two stacks by those numbers, and says how many they have in @common, unless that is NULL. */
int unskew_profile_compare(const struct profile_stack *a, const struct profile_stack *b,
			   u32 *common);

static inline const struct label *profile_label(const struct profile *profile, u32 number)
{
	return label_at(&profile->labels, number);
}

static inline const struct profile_stack *profile_stack(const struct profile_event *event,
							guint index)
{
	return &g_array_index(event->stacks, struct profile_stack, index);
}

static inline u64 profile_weight(const struct profile_stack *stack)
{
	u64 sum = 0;

	for (int verdict = 0; verdict < NR_VERDICTS; verdict++)
		sum += stack->weight[verdict];
	return sum;
}

#endif
