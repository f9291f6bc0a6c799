/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Copies JIT code from a process's memory, around the places that are sampled. A frame pointer
 * misleads in a prologue, an epilogue or a stub, and only the code shows where those are.
 */
#ifndef UNSKEW_RECORDER_JIT_MEMORY_H
#define UNSKEW_RECORDER_JIT_MEMORY_H

#include "recorder/sink.h"

struct jit_memory;

/* It has the mappings of @parent, unless that is NULL. */
struct jit_memory *unskew_jit_memory_new(const struct jit_memory *parent);
void unskew_jit_memory_map(struct jit_memory *memory, const struct mapping_record *mapping);
/* Adds the code that a sample needs to the capture, and counts its bytes in @stored. */
void unskew_jit_memory_store_for(struct jit_memory *memory, const struct record *sample,
				 struct output *output, u64 *stored);
void unskew_jit_memory_free(struct jit_memory *memory);

#endif
