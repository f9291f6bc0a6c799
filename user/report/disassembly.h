/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An instruction as text, with the name of the function that it calls or jumps to. */
#ifndef UNSKEW_REPORT_DISASSEMBLY_H
#define UNSKEW_REPORT_DISASSEMBLY_H

#include "image/binary.h"

/* Returns its length, or 0 if there is none. The name is the user's text, and is not escaped. */
u32 unskew_disassemble(struct binary *binary, u64 vaddr, GString *out);
/* The same for a terminal, with "(no code)" if there is none. */
u32 unskew_disassembly_text(struct binary *binary, u64 vaddr, GString *out);

#endif
