/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names of the code that the kernel makes: BPF programs, trampolines and pages of kprobes. */
#ifndef UNSKEW_RECORDER_GENERATED_H
#define UNSKEW_RECORDER_GENERATED_H

#include "recorder/kallsyms.h"

/* Of struct kernel_function, without overlaps. @symbols is from unskew_kallsyms_others(). */
GTree *unskew_generated_new(const GArray *symbols);
/* Takes CHANGE_ADDED and CHANGE_REMOVED. */
void unskew_generated_change(GTree *generated, const struct change_record *change);
/* Any one that has a part in [@start, @end), or NULL. */
const struct kernel_function *unskew_generated_find(GTree *generated, u64 start, u64 end);
/* Stores the names of all those. */
void unskew_generated_store(GTree *generated, u64 start, u64 end, struct output *output);

#endif
