/* SPDX-License-Identifier: GPL-2.0-only */
/* What every fuzz target ends in: a file in memory, taken through the whole decoder. */
#ifndef UNSKEW_FUZZ_DECODE_H
#define UNSKEW_FUZZ_DECODE_H

#include "capture/cursor.h"
#include "capture/reader.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

int new_file(void);
void append(int fd, const void *bytes, size_t size);
/* @itrace is the period of synthesized samples, or 0. This closes @fd. */
void decode(int fd, u64 itrace);
/* Decodes a copy of the kept capture, whose records @edit may change, or drop with false. */
void decode_edited(bool (*edit)(struct record *record, struct cursor input), struct cursor input,
		   u64 itrace);

#endif
