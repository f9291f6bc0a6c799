/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sources of a binary's functions. */
#ifndef UNSKEW_IMAGE_SYMBOLS_H
#define UNSKEW_IMAGE_SYMBOLS_H

#include "image/function.h"

/* The symbol tables, with the debug file's and MiniDebugInfo; Go's table; the PLT; and the FDEs. */
void unskew_symbols_read_elf(struct binary *binary);
/*
 * Adds lines of /proc/kallsyms. They may be from another boot: if @anchor names a symbol, all are
 * moved so that it lies at @anchor_address, and if that moves them the modules' are left out.
 */
void unskew_symbols_read_kallsyms(struct binary *binary, const char *text, size_t size,
				  const char *anchor, u64 anchor_address);
/* The cause and the cure, for a text in which that has found no function. */
const char *unskew_symbols_why_none(const char *text);

#endif
