/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stores the running kernel's code and its ORC: the files on disk lack what was patched at boot. */
#ifndef UNSKEW_RECORDER_KERNEL_CODE_H
#define UNSKEW_RECORDER_KERNEL_CODE_H

#include "recorder/kallsyms.h"

struct kernel_code;

/* Returns NULL, with a warning, if the code cannot be read. @kallsyms may be NULL. */
struct kernel_code *unskew_kernel_code_new(struct output *output, struct kallsyms *kallsyms);
/*
 * Stores, unless it has already, each function that @sample refers to, the direct callees at its
 * return addresses, and all that these jump or run on to.
 */
void unskew_kernel_code_store_for(struct kernel_code *code, const struct sample *sample);
void unskew_kernel_code_free(struct kernel_code *code);

#endif
