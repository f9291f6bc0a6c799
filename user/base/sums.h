/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A hash table whose values are sums. A key that it lacks has the sum 0. */
#ifndef UNSKEW_BASE_SUMS_H
#define UNSKEW_BASE_SUMS_H

#include "base/base.h"

static inline u64 sums_get(GHashTable *sums, const void *key)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(sums, key));
}

static inline void sums_add(GHashTable *sums, const void *key, u64 amount)
{
	g_hash_table_insert(sums, (void *)key, GSIZE_TO_POINTER(sums_get(sums, key) + amount));
}

#endif
