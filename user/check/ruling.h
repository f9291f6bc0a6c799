/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Holds the CFI of one instruction against the code, with no sample. The rules and the test of their
 * agreement are the decoder's. With no stack to bear an accusation out, a dispute is not enough: the
 * table has to be refuted, or else the instruction is not judged.
 */
#ifndef UNSKEW_CHECK_RULING_H
#define UNSKEW_CHECK_RULING_H

#include "check/findings.h"
#include "x86/frames.h"

enum ruling {
	RULING_RIGHT,
	RULING_FAULTY,
	/* The others say why there is none. */
	RULING_SWITCHES,
	RULING_UNREACHED,
	RULING_UNBALANCED,
	RULING_LOST,
	RULING_SIGNAL,
	RULING_UNDECODED,
	RULING_NO_FUNCTION,
	NR_RULINGS,
};

/*
 * Judges the instruction at @vaddr of @function. @cursor is at that place, or NULL if the entry does
 * not lead there. @fault is set for RULING_FAULTY.
 */
enum ruling unskew_ruling_at(struct function *function, u64 vaddr,
			     const struct frame_cursor *cursor, struct fault *fault);
/*
 * The same for SFrame, which the code or the CFI has to refute. Returns whether it is wrong, and then
 * sets @fault.
 */
bool unskew_ruling_on_sframe(struct binary *binary, u64 vaddr, const struct frame_cursor *cursor,
			     struct fault *fault);

#endif
