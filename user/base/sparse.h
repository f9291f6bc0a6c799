/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory of which only some bytes are known. */
#ifndef UNSKEW_BASE_SPARSE_H
#define UNSKEW_BASE_SPARSE_H

#include "base/base.h"

#define SPARSE_PAGE_SIZE 4096U

/* Zeroed, it knows nothing. */
struct sparse {
	GHashTable *pages;
};

void unskew_sparse_clear(struct sparse *sparse);
/* Returns whether that changed a byte that was known. */
bool unskew_sparse_write(struct sparse *sparse, u64 address, const u8 *data, size_t size);
/* Copies up to the first byte that is not known, and returns how many that were. */
size_t unskew_sparse_read(const struct sparse *sparse, u64 address, u8 *buffer, size_t size);
/* Copies all that are known, and leaves the others in @buffer as they are. */
void unskew_sparse_overlay(const struct sparse *sparse, u64 address, u8 *buffer, size_t size);
/* Forgets a range. What was known of it goes to @heir, unless that is NULL. */
void unskew_sparse_move(struct sparse *sparse, u64 address, size_t size, struct sparse *heir);

#endif
