/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Most blocks of a binary start in one of a few states, so each is kept once, and never changes. */
#ifndef UNSKEW_X86_FRAME_STATE_H
#define UNSKEW_X86_FRAME_STATE_H

#include "x86/emulate.h"

struct frame_state {
	u32 live; /* see unskew_emulation_live() */
	bool is_lost; /* it is on its own stack, and yet nothing holds the CFA */
	struct emulation emulation; /* only as far as emulation_size() says */
};

/* Equal states of one binary have the same address. */
const struct frame_state *unskew_frame_state(struct binary *binary,
					     const struct emulation *emulation);

#endif
