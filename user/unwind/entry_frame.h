/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The IRET frame that the CPU pushes for an interrupt, and the struct pt_regs that ends with it. */
#ifndef UNSKEW_UNWIND_ENTRY_FRAME_H
#define UNSKEW_UNWIND_ENTRY_FRAME_H

#include "unwind/answer.h"

#define IRET_FRAME_SIZE 40
/* The general registers but SP, and the error code. */
#define SAVED_REGS_SIZE 128

enum entry_frame {
	FRAME_UNREADABLE,
	FRAME_NONE, /* the CPU cannot have pushed these words */
	FRAME_OF_USER,
	FRAME_OF_KERNEL,
};

/*
 * Reads the IRET frame at @address into @answer. The registers that lie below it come from their
 * slots, as far as those are at or above @lowest, and else from @live.
 */
enum entry_frame unskew_entry_frame_read(const struct evidence *evidence, u64 address, u64 lowest,
					 const struct regs *live, struct answer *answer);

#endif
