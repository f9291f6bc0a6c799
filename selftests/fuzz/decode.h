/* SPDX-License-Identifier: GPL-2.0-only */
/* What every fuzz target ends in: a file in memory, taken through the whole decoder. */
#ifndef UNSKEW_FUZZ_DECODE_H
#define UNSKEW_FUZZ_DECODE_H

#include "capture/cursor.h"
#include "trace/tracer.h"

/* May change @record, or drop it with false. */
typedef bool edit_t(struct record *record, struct cursor input);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

int new_file(void);
void append(int fd, const void *bytes, size_t size);
/* This closes @fd. */
void decode(int fd, struct tracer_options trace);
/* Decodes an edited copy of the kept capture. */
void decode_edited(edit_t *edit, struct cursor input, struct tracer_options trace);

#endif
