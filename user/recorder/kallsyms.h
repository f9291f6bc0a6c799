/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads /proc/kallsyms, and stores the kernel's own symbols. */
#ifndef UNSKEW_RECORDER_KALLSYMS_H
#define UNSKEW_RECORDER_KALLSYMS_H

#include "recorder/sink.h"

/* Symbols of the kernel's own that the recorder goes by. */
enum landmark {
	MARK_TEXT,
	MARK_TEXT_END,
	MARK_INIT_TEXT,
	MARK_INIT_TEXT_END,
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
	u64 end;
	const char *module; /* these two are interned, and NULL for the kernel's own */
	const char *name;
	char type; /* as kallsyms has it */
};

struct kallsyms {
	u64 landmarks[NR_LANDMARKS]; /* 0 if the kernel has no such symbol */
	GArray *starts; /* of u64, sorted */
};

/*
 * Returns NULL, with a warning, if the addresses are hidden. Else *@others is set as by
 * unskew_kallsyms_others().
 */
struct kallsyms *unskew_kallsyms_new(struct output *output, GArray **others);
/* The functions that are not the kernel's own, as they are now, in order. This is slow. */
GArray *unskew_kallsyms_others(void);
/* Finds one of the kernel's own, which may be one that was freed after boot. */
bool unskew_kallsyms_find(const struct kallsyms *kallsyms, u64 address,
			  struct kernel_function *function);
void unskew_kallsyms_free(struct kallsyms *kallsyms);

#endif
