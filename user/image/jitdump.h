/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the jitdump files that JIT compilers write for perf. */
#ifndef UNSKEW_IMAGE_JITDUMP_H
#define UNSKEW_IMAGE_JITDUMP_H

#include "capture/cursor.h"
#include "image/eh_frame.h"
#include "image/source.h"

/* A function that the JIT has put at an address. All that it points to is in the file. */
struct jit_load {
	u64 time;
	u64 start;
	u64 end;
	const char *name;
	const u8 *code;
	struct eh_table table; /* without a size if it has none */
	struct cursor lines;
	u64 lines_start; /* the address that they have for the function's start */
	bool moved; /* so its relative addresses are no longer those of @code */
};

struct jitdump {
	GArray *loads; /* in the file's order */
	bool by_tsc; /* else its times are of CLOCK_MONOTONIC */
	const char *problem; /* why it was not read to its end, or NULL */
};

/* A file that ends within a record is no problem: its writer may still be at work. */
struct jitdump unskew_jitdump_read(struct cursor file, u32 max_loads);
void unskew_jitdump_line(const struct jit_load *load, u64 address, struct source_frame *frame);

#endif
