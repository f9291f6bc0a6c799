/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The stacks that "perf script -F tid,time,ip --ns --no-inline" prints, to be scored. */
#ifndef UNSKEW_CHECK_PERF_SCRIPT_H
#define UNSKEW_CHECK_PERF_SCRIPT_H

#include "unwind/stack.h"

/*
 * Returns each sample's addresses as perf printed them, by its thread and time; or NULL with @error
 * set.
 */
GHashTable *unskew_perf_script_read(const char *path, GError **error);
/*
 * perf prints file offsets, and a caller's less one. Each becomes a run-time address by way of the
 * mapping that the same frame of @reference is in. Returns false, with no frames, for a sample
 * that perf left out.
 */
bool unskew_perf_script_stack(GHashTable *script, const struct record *record,
			      const struct space *space, const struct stack *reference,
			      struct stack *stack);

#endif
