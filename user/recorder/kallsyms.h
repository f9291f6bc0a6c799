/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stores the kernel's symbols and mappings, and finds its functions. */
#ifndef UNSKEW_RECORDER_KALLSYMS_H
#define UNSKEW_RECORDER_KALLSYMS_H

#include "recorder/sink.h"

struct kallsyms;

/* Returns NULL, with a warning, if the addresses are hidden. */
struct kallsyms *unskew_kallsyms_new(struct output *output);
/*
 * Finds the symbol around @address, which ends where the next one starts. For an address outside
 * the known code, it first stores any modules that have been loaded since.
 */
bool unskew_kallsyms_find(struct kallsyms *kallsyms, u64 address, u64 *start, u64 *end);
/* Names and code are stored once for each address. */
void unskew_kallsyms_warn_of_unloads(struct kallsyms *kallsyms);
void unskew_kallsyms_free(struct kallsyms *kallsyms);

#endif
