/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What refers to an address in a binary. Decoding all of its code to learn that would take a second
 * for a large library, so the bytes are scanned for whatever looks like a call, a jump or an operand
 * with a 32-bit distance. No such reference is missed, but some that are found are not real.
 */
#ifndef UNSKEW_X86_REFERENCES_H
#define UNSKEW_X86_REFERENCES_H

#include "image/function.h"

enum reference_kind {
	REFERENCE_CALL, /* these two: to the target, or through it if that is a slot of the GOT */
	REFERENCE_JUMP,
	REFERENCE_ADDRESS,
};

struct reference {
	u64 target;
	u64 source; /* the end of the instruction; 0 for a pointer in the data */
	enum reference_kind kind;
};

/*
 * The @jumps, or else the other references, to code or slots in [@start, @end), in the order of
 * their targets. Those within one function are left out, but for calls to its start and its address.
 */
GArray *unskew_references_to(struct binary *binary, u64 start, u64 end, bool jumps);

#endif
