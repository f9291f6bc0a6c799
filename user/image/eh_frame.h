/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds a file's unwind tables. BOLT writes a new table for the functions that it has moved. The
 * others' stays in the old section, under another name, or is copied behind the new table's
 * terminator. libdw misses both, since BOLT also puts .eh_frame_hdr where libdw does not look.
 */
#ifndef UNSKEW_IMAGE_EH_FRAME_H
#define UNSKEW_IMAGE_EH_FRAME_H

#include "image/elf_file.h"

/* A run of CIEs and FDEs. */
struct eh_table {
	u64 vaddr;
	const u8 *bytes;
	size_t size;
};

/* Of struct eh_table, the newest first. The first is the start of .eh_frame, and may be empty. */
GArray *unskew_eh_tables_of(Elf *elf);
/* Whether .eh_frame_hdr has a table of the FDEs. */
bool unskew_eh_has_header(Elf *elf);
/* Whether a binary search of .eh_frame_hdr goes wrong. Older lld sorts its offsets as unsigned. */
bool unskew_eh_header_is_unsorted(Elf *elf);
/* An ELF image that has nothing but @table, as its .eh_frame, for libdw to read. */
GBytes *unskew_eh_table_image(const struct eh_table *table);

#endif
