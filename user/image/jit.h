/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which JIT code each process has at the present time. All of a process's anonymous code is one
 * binary, which is filled when it is first needed, and changes as its jitdump file says.
 */
#ifndef UNSKEW_IMAGE_JIT_H
#define UNSKEW_IMAGE_JIT_H

#include "capture/jit_files.h"
#include "image/jit_code.h"
#include "image/space.h"

/* What the processes share. */
struct jits {
	struct jit_files files;
	GSequence *due; /* the loads that wait for their time */
	GArray *changes; /* of struct jit_change, for the decoder to take */
	u32 nr_loads; /* that have been read */
	u32 nr_functions; /* loads and lines with which binaries have been filled */
	u64 size; /* an estimate of the memory that the code takes */
	bool used; /* some binary has been filled */
	GPtrArray *warnings;
};

void unskew_jits_init(struct jits *jits);
void unskew_jits_clear(struct jits *jits);
/* Makes @binary the JIT code of a process from @time on. @parent's is that of a fork, or NULL. */
void unskew_jit_start(struct jits *jits, struct binary *binary, u64 time, struct binary *parent);
/* Reads the jitdump file that @record maps. */
void unskew_jit_add_dump(struct binary *binary, const struct record *record);
/* For unskew_binary_load(). */
void unskew_jit_fill(struct binary *binary);
/* Takes in the code that a sample or a JIT record has from the memory of @space. */
void unskew_jit_take_code(const struct space *space, const struct record *record);
/* The time of the next load, or UINT64_MAX. */
u64 unskew_jits_next_time(const struct jits *jits);
void unskew_jits_load_next(struct jits *jits);

#endif
