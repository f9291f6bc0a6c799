/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stores the kernel's symbols and mappings, and finds its functions. */
#ifndef UNSKEW_RECORDER_KALLSYMS_H
#define UNSKEW_RECORDER_KALLSYMS_H

#include "recorder/sink.h"

#define FTRACE_MODULE "__builtin__ftrace"

/* Symbols of the kernel's own that the recorder goes by. */
enum landmark {
	MARK_TEXT,
	MARK_TEXT_END,
	MARK_ORC_UNWINDER,
	MARK_ORC_IPS,
	MARK_ORC_IPS_END,
	MARK_ORC_ENTRIES,
	MARK_FTRACE_CALLER,
	MARK_FTRACE_CALLER_END,
	MARK_FTRACE_REGS_CALLER,
	MARK_FTRACE_REGS_CALLER_END,
	NR_LANDMARKS,
};

struct kernel_function {
	u64 start;
	u64 end; /* where the next symbol starts */
	const char *module; /* NULL for the kernel's own */
};

struct kallsyms;

/* Returns NULL, with a warning, if the addresses are hidden. */
struct kallsyms *unskew_kallsyms_new(struct output *output);
/* 0 if the kernel has no such symbol. */
u64 unskew_kallsyms_landmark(const struct kallsyms *kallsyms, enum landmark mark);
/*
 * Returns false for data, and for code that was freed after boot. For an address outside the
 * kernel's own code, it first stores any modules that have been loaded since.
 */
bool unskew_kallsyms_find(struct kallsyms *kallsyms, u64 address, struct kernel_function *function);
/* Names and code are stored once for each address. */
void unskew_kallsyms_warn_of_unloads(struct kallsyms *kallsyms);
void unskew_kallsyms_free(struct kallsyms *kallsyms);

#endif
