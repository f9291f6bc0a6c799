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
/* Stores the entries for [@start, @end), which is a part of @function, if a table covers that. */
void unskew_orc_tables_store(struct orc_tables *tables, const struct kernel_function *function,
			     u64 start, u64 end);
void unskew_orc_tables_free(struct orc_tables *tables);

#endif
