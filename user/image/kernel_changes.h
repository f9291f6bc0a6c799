/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Kernel code that comes, goes and is patched during a recording. */
#ifndef UNSKEW_IMAGE_KERNEL_CHANGES_H
#define UNSKEW_IMAGE_KERNEL_CHANGES_H

#include "image/function.h"

/*
 * Findings outlive the code that they are about. So functions that go, and their code, are handed
 * to a binary of their own, which is returned. NULL if no code has gone.
 */
struct binary *unskew_kernel_change(struct binary *kernel, const struct change_record *change);

/* Whether the code or the names at @vaddr may be of another time than the present record's. */
bool unskew_code_is_unsure(struct binary *binary, u64 vaddr);

/* Whether the instruction at @vaddr has been or will be another, as a live frame may show. */
static inline bool code_is_patched(const struct binary *binary, u64 vaddr)
{
	/* A JIT patches its calls, and tells nobody. */
	if (binary->jit)
		return true;
	return binary->patched && g_hash_table_contains(binary->patched, GSIZE_TO_POINTER(vaddr));
}

#endif
