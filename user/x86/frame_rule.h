/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the state of a frame, as frames.h gives it, into a rule; and holds a table against it. */
#ifndef UNSKEW_X86_FRAME_RULE_H
#define UNSKEW_X86_FRAME_RULE_H

#include "x86/emulate.h"

/* Whether a register, or a slot that a register leads to, still tells where the frame began. */
bool unskew_frame_has_cfa(const struct emulation *state);
/* The rule in @state, from SP if that will do. NULL if the CFA or the return address is lost. */
const struct rule *unskew_frame_rule(struct binary *binary, const struct emulation *state);
/* Of SP, IP and the callee-saved registers, those that @table is not seen to restore rightly. */
u32 unskew_frame_disputes(const struct emulation *state, const struct rule *table);
/*
 * Of the same registers, those that @table is seen to restore wrongly. One that is disputed and not
 * refuted rests on a value that the analysis has lost.
 */
u32 unskew_frame_refutes(const struct emulation *state, const struct rule *table);
/* False only if the CFA of @table cannot be that of @state. */
bool unskew_frame_may_agree(const struct emulation *state, const struct rule *table);

#endif
