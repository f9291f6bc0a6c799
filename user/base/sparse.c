// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sparse.h"

struct page {
	u8 bytes[SPARSE_PAGE_SIZE];
	bool known[SPARSE_PAGE_SIZE];
};

/* The part of a range that lies in one page. */
struct part {
	struct page *page; /* or NULL */
	void *key;
	size_t done; /* bytes of the range before it */
	size_t at;
	size_t size;
};

static bool next_part(const struct sparse *sparse, u64 address, size_t size, struct part *part)
{
	part->done += part->size;
	if (part->done >= size)
		return false;
	address += part->done;
	part->at = address % SPARSE_PAGE_SIZE;
	part->size = MIN(size - part->done, SPARSE_PAGE_SIZE - part->at);
	part->key = GSIZE_TO_POINTER(address / SPARSE_PAGE_SIZE);
	part->page = sparse->pages ? g_hash_table_lookup(sparse->pages, part->key) : NULL;
	return true;
}

void unskew_sparse_clear(struct sparse *sparse)
{
	g_clear_pointer(&sparse->pages, g_hash_table_unref);
}

bool unskew_sparse_write(struct sparse *sparse, u64 address, const u8 *data, size_t size)
{
	bool changed = false;

	if (!sparse->pages)
		sparse->pages = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for (struct part part = {}; next_part(sparse, address, size, &part);) {
		struct page *page = part.page ?: g_new0(struct page, 1);

		if (!part.page)
			g_hash_table_insert(sparse->pages, part.key, page);
		for (size_t i = 0; i < part.size; i++)
			changed |= page->known[part.at + i] &&
				   page->bytes[part.at + i] != data[part.done + i];
		memcpy(page->bytes + part.at, data + part.done, part.size);
		memset(page->known + part.at, true, part.size);
	}
	return changed;
}

size_t unskew_sparse_read(const struct sparse *sparse, u64 address, u8 *buffer, size_t size)
{
	struct part part = {};

	while (next_part(sparse, address, size, &part) && part.page) {
		const bool *known = part.page->known + part.at;
		const bool *end = memchr(known, false, part.size);

		memcpy(buffer + part.done, part.page->bytes + part.at,
		       end ? (size_t)(end - known) : part.size);
		if (end)
			return part.done + (end - known);
	}
	return part.done;
}

void unskew_sparse_overlay(const struct sparse *sparse, u64 address, u8 *buffer, size_t size)
{
	for (struct part part = {}; next_part(sparse, address, size, &part);)
		for (size_t i = 0; part.page && i < part.size; i++)
			if (part.page->known[part.at + i])
				buffer[part.done + i] = part.page->bytes[part.at + i];
}

void unskew_sparse_move(struct sparse *sparse, u64 address, size_t size, struct sparse *heir)
{
	for (struct part part = {}; next_part(sparse, address, size, &part);) {
		if (!part.page)
			continue;
		for (size_t i = 0; heir && i < part.size; i++)
			if (part.page->known[part.at + i])
				unskew_sparse_write(heir, address + part.done + i,
						    &part.page->bytes[part.at + i], 1);
		memset(part.page->known + part.at, false, part.size);
		if (!memchr(part.page->known, true, SPARSE_PAGE_SIZE))
			g_hash_table_remove(sparse->pages, part.key);
	}
}
