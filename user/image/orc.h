/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's ORC tables, as far as the capture has them. */
#ifndef UNSKEW_IMAGE_ORC_H
#define UNSKEW_IMAGE_ORC_H

#include "image/binary.h"

/*
 * The entry that the kernel's unwinder finds for @vaddr, which for a return address is that of the
 * call. NULL if no table covers it, or the capture lacks that part. It lasts until the next record.
 */
const struct orc_entry *unskew_orc_at(struct binary *binary, u64 vaddr);
/* Appends it as `objtool --dump` prints it. */
void unskew_orc_format(const struct orc_entry *entry, GString *out);

/* Replaces every earlier piece that @piece overlaps. */
void unskew_orc_add(struct binary *binary, const struct orc_record *piece);
/* The pieces that overlap [@start, @end) become those of @heir, unless it is NULL. */
void unskew_orc_remove(struct binary *binary, u64 start, u64 end, struct binary *heir);

#endif
