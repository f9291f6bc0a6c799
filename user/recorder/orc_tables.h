/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the ORC tables that the running kernel's unwinder uses, whatever their layout. */
#ifndef UNSKEW_RECORDER_ORC_TABLES_H
#define UNSKEW_RECORDER_ORC_TABLES_H

#include "recorder/kallsyms.h"
#include "recorder/kcore.h"

struct orc_tables;

/* Returns NULL if the kernel has no tables, and also warns if they cannot be read. */
struct orc_tables *unskew_orc_tables_new(struct output *output, const struct kcore *kcore,
					 const struct kallsyms *kallsyms);
/* Stores the entries for [@start, @end), if there are any. @module is NULL for the kernel's own. */
void unskew_orc_tables_store(struct orc_tables *tables, u64 start, u64 end, const char *module);
/* The same for a trampoline of ftrace. */
void unskew_orc_tables_store_trampoline(struct orc_tables *tables, u64 address, const u8 *code,
					size_t size);
/* Has their tables looked up anew, since a name may now stand for another. */
void unskew_orc_tables_forget_modules(struct orc_tables *tables);
void unskew_orc_tables_free(struct orc_tables *tables);

#endif
