// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/memo.h"

#define FIRST_BITS 6

struct memo unskew_memo_new(void)
{
	return (struct memo){ g_new0(struct memo_slot, BIT(FIRST_BITS)), FIRST_BITS, 0 };
}

void unskew_memo_clear(struct memo *memo)
{
	for (size_t i = 0; i < BIT(memo->bits); i++)
		g_free(memo->slots[i].value);
	g_free(memo->slots);
}

static void grow(struct memo *memo)
{
	g_autofree struct memo_slot *old = memo->slots;
	size_t count = BIT(memo->bits);

	memo->bits++;
	memo->slots = g_new0(struct memo_slot, BIT(memo->bits));
	for (size_t i = 0; i < count; i++)
		if (old[i].value)
			*memo_slot(memo, old[i].key) = old[i];
}

void *unskew_memo_add(struct memo *memo, const void *key, void *value)
{
	/* At most half of the slots are taken, so a search is short and always ends. */
	if (++memo->nr > BIT(memo->bits) / 2)
		grow(memo);
	*memo_slot(memo, key) = (struct memo_slot){ key, value };
	return value;
}
