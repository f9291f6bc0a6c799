/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The names and the bytes of one process's JIT code. They have three sources. A jitdump file has
 * both, with times. A perf map has names alone. Copies from the process's memory, in samples and
 * from the recorder, have bytes alone: those may be out of date, and so prove nothing.
 */
#ifndef UNSKEW_IMAGE_JIT_CODE_H
#define UNSKEW_IMAGE_JIT_CODE_H

#include "image/jitdump.h"

/* What the layers above have worked out from these bytes no longer holds. */
struct jit_change {
	struct binary *binary;
	u64 start;
	u64 end;
	enum {
		JIT_LEARNT, /* bytes that were not known */
		JIT_REWRITTEN,
		JIT_REPLACED, /* whole functions */
	} kind;
};

/*
 * These two fill a new binary, the latest source first, and leave alone what @cover already holds.
 * Call unskew_functions_sort() when done.
 */
void unskew_jit_code_add_load(struct binary *binary, GTree *cover, const struct jit_load *load);
/* Reads as many lines as there is @room for. Returns whether two with different names overlap. */
bool unskew_jit_code_add_map(struct binary *binary, GTree *cover, struct cursor map, u32 *room);

/* For unskew_binary_read(). A jitdump's code is not copied, so that forked processes share it. */
size_t unskew_jit_code_read(struct binary *binary, u64 address, u8 *buffer, size_t size);

/* These two add what they change to @changes. */
void unskew_jit_code_replace(struct binary *binary, const struct jit_load *load, GArray *changes);
/*
 * Takes in a copy from memory. A function of the jitdump is held against it only if @sample, which
 * may be NULL, ran in it: the others may not have been there at the time.
 */
void unskew_jit_code_copy(struct binary *binary, const struct code_record *copy,
			  const struct sample *sample, GArray *changes);

/*
 * Whether a jitdump file has its code, and nothing has shown that code to change. One without a
 * table may be HotSpot's, which patches its calls at any time and would lead a trace astray.
 */
static inline bool jit_function_is_sure(const struct function *function)
{
	return function && function->load && function->load->table.size && !function->rewritten;
}

#endif
