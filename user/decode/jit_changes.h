/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps the decoder in step with JIT code that comes and changes. */
#ifndef UNSKEW_DECODE_JIT_CHANGES_H
#define UNSKEW_DECODE_JIT_CHANGES_H

#include "capture/reader.h"
#include "image/machine.h"
#include "unwind/stack.h"

/* Zeroed at first. */
struct jit_merge {
	const struct record *held; /* read, and later than the next load */
	bool read_all;
	struct record load;
};

/*
 * The reader's next record, or a JIT_LOAD that is due before it. As a record, a load makes the
 * trace run up to its time, in the code that it replaces.
 */
const struct record *unskew_jit_merge_next(struct jit_merge *merge, struct reader *reader,
					   const struct jits *jits, GError **error);
/* Forgets what was worked out from code that the last record has changed. */
void unskew_jit_update_sites(struct machine *machine);
/* Whether a frame is in JIT code that nothing names. */
bool unskew_jit_lacks_name(const struct machine *machine, const struct stack *stack);

#endif
