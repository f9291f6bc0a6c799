/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A file of the known callers along a trace. It serves to score finished, synthesized samples. */
#ifndef UNSKEW_CHECK_TRACE_TRUTH_H
#define UNSKEW_CHECK_TRACE_TRUTH_H

#include "trace/tracer.h"

/* The callers from the branch with this number in a span, up to the next one that is listed. */
struct true_callers {
	u64 branch;
	u64 in_exec; /* there the digest of the kernel frames alone is right too; else @digest */
	u64 digest : 63;
	u64 partial : 1;
};

/* Sets *@cut if the last line breaks off. */
GHashTable *unskew_trace_truth_read(const char *path, bool *cut, GError **error);
/* NULL if the file lacks that part of the trace. */
const struct true_callers *unskew_trace_truth_at(GHashTable *spans, const struct synthesized *made);
/*
 * The digest of all frames but the leaf, as the truth has it. Only their offsets in a page count.
 */
u64 unskew_callers_digest(const struct stack *stack);

#endif
