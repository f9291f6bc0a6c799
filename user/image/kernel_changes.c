// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/kernel_changes.h"
#include "image/orc.h"

static struct binary *remove_range(struct binary *kernel, u64 start, u64 size)
{
	struct binary *heir = NULL;
	struct sparse code = {};

	unskew_sparse_move(&kernel->code, start, size, &code);
	if (code.pages) {
		heir = unskew_binary_own(
			kernel, unskew_binary_new(BINARY_KERNEL, kernel->path, kernel->locator),
			unskew_binary_free);
		heir->code = code;
		heir->native = true;
	}
	unskew_orc_remove(kernel, start, start + size, heir);
	unskew_functions_remove(kernel, start, start + size, heir);
	return heir;
}

static void add_function(struct binary *kernel, const struct change_record *change)
{
	GStringChunk *strings = unskew_functions_of(kernel)->strings;
	g_autofree char *module = g_strconcat("[", change->owner, "]", NULL);

	unskew_functions_insert(kernel, change->address, change->size,
				g_string_chunk_insert_const(strings, change->name))
		->module = g_string_chunk_insert_const(strings, module);
}

struct binary *unskew_kernel_change(struct binary *kernel, const struct change_record *change)
{
	struct binary *heir = NULL;

	if (change_frees(change))
		heir = remove_range(kernel, change->address, change->size);
	if (change->kind == CHANGE_ADDED && change->size)
		add_function(kernel, change);
	if (change->kind == CHANGE_PATCHED && !kernel->patched)
		kernel->patched =
			unskew_binary_own(kernel, g_hash_table_new(NULL, NULL), g_hash_table_unref);
	if (change->kind == CHANGE_PATCHED)
		g_hash_table_add(kernel->patched, GSIZE_TO_POINTER(change->address));
	if (change->kind == CHANGE_UNSURE)
		kernel->unsure_code = (struct segment){ change->address, .size = change->size };
	return heir;
}

bool unskew_code_is_unsure(struct binary *binary, u64 vaddr)
{
	/* The kernel tells nobody when code without a name, such as a seccomp filter, is replaced. */
	return vaddr - binary->unsure_code.vaddr < binary->unsure_code.size ||
	       (binary->native && unskew_functions_of(binary)->sorted->len &&
		!unskew_function_at(binary, vaddr));
}
