/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What an output has worked out about a function or a site, by that thing's address. It is asked
 * once for each frame, where a GHashTable would take longer than the rest of the frame's output.
 */
#ifndef UNSKEW_REPORT_MEMO_H
#define UNSKEW_REPORT_MEMO_H

#include "x86/site.h"

struct memo_slot {
	const void *key; /* may be NULL */
	void *value; /* NULL in a free slot */
};

/* Open addressing, with 1 << @bits slots. Its keys have to outlive its use. */
struct memo {
	struct memo_slot *slots;
	u32 bits;
	u32 nr;
};

struct memo unskew_memo_new(void);
void unskew_memo_clear(struct memo *memo);
/* @key has to be new. The memo takes over @value, which is from g_malloc(), and returns it. */
void *unskew_memo_add(struct memo *memo, const void *key, void *value);

/* The slot that has @key, or else the free one in which it belongs. */
static inline struct memo_slot *memo_slot(const struct memo *memo, const void *key)
{
	size_t index = (uintptr_t)key * GOLDEN_RATIO >> (64 - memo->bits);

	while (memo->slots[index].key != key && memo->slots[index].value)
		index = (index + 1) & (BIT(memo->bits) - 1);
	return &memo->slots[index];
}

static inline void *memo_find(const struct memo *memo, const void *key)
{
	return memo_slot(memo, key)->value;
}

/*
 * A key that sites share if they have the same symbol, binary and label. There are far fewer
 * functions than sites, so what is kept for them mostly stays in the CPU's cache.
 */
static inline const void *site_name_key(const struct site *site)
{
	if (!site)
		return NULL;
	return site->function ? (const void *)site->function : site->binary;
}

#endif
