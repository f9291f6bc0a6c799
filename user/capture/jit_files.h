/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The perf maps and jitdump files in a capture. A runtime may write them only as it exits, so they
 * are stored behind the samples that need them, and it takes a pass of its own to fetch them.
 */
#ifndef UNSKEW_CAPTURE_JIT_FILES_H
#define UNSKEW_CAPTURE_JIT_FILES_H

#include "capture/reader.h"

/* The most that such files can hold together. */
#define MAX_JIT_FILES (256U << 20)

/* Zeroed, it holds nothing. The pass is made at the first question. */
struct jit_files {
	struct reader *reader;
	GHashTable *by_pid; /* each a GPtrArray of files */
	GArray *clocks;
	u64 size;
};

/* Whether a mapping is of memory into which a JIT can have put code. */
bool unskew_mapping_is_jit_code(const struct mapping_record *mapping);
/* A JIT maps its jitdump file as code, so that profilers learn of it. */
bool unskew_mapping_is_jitdump(const struct mapping_record *mapping);

void unskew_jit_files_clear(struct jit_files *files);
/* The file of the process that had @pid at @time, or NULL. A map's @path is empty. */
const GByteArray *unskew_jit_files_find(struct jit_files *files, u32 pid, u64 time,
					const char *path);
/*
 * Turns a reading of CLOCK_MONOTONIC, or of the TSC, into a time of the records, which errs on the
 * early side. Returns false if the capture does not tie the two clocks together.
 */
bool unskew_jit_files_time(struct jit_files *files, bool is_tsc, u64 *time);

#endif
