/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rule for code that a JIT has made. Such code keeps to no ABI: a callee pops its arguments,
 * or builds its caller's frame; a return address is moved, and a return may be a jump. So nothing
 * follows from a function's entry. The code is followed on from the instruction itself, until it
 * shows whether BP points at its frame, or else where its return address is.
 */
#ifndef UNSKEW_X86_JIT_RULE_H
#define UNSKEW_X86_JIT_RULE_H

#include "x86/site.h"

/* Sets the rules of a site that has its table. That is confirmed only by code that has been followed to its end. */
void unskew_jit_examine(struct site *site);
/* The rule of a frame at which BP points. */
const struct rule *unskew_frame_pointer_rule(struct binary *binary);

#endif
