/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the adapters share: from 'unskew script --json --raw' to 'unskew check --theirs'. */
#ifndef RAW_SAMPLES_H
#define RAW_SAMPLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NR_REGS 17 /* by their DWARF numbers */
#define DWARF_IP 16
#define MAX_FRAMES 4096

struct module {
	uint64_t start, end, bias;
	const char *path;
};

struct sample {
	uint64_t regs[NR_REGS];
	uint64_t stack_base;
	const unsigned char *stack;
	size_t stack_size;
	uint64_t frames[MAX_FRAMES];
	size_t nr_frames;
};

/* An adapter defines these two. The first is called whenever the mappings change. */
void load_modules(const struct module *modules, size_t count);
/* Returns whether the unwinder says that the last frame has no caller. */
bool unwind(struct sample *sample);

bool read_stack(const struct sample *sample, uint64_t address, uint64_t *word);
/* Returns false if there is no room for another. */
bool add_frame(struct sample *sample, uint64_t ip);

#endif
