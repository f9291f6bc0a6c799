/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef UNSKEW_FUZZ_ORC_INPUT_H
#define UNSKEW_FUZZ_ORC_INPUT_H

#include "base/base.h"

/* An input of the orc target is an array of these. Distances keep most inputs within the code. */
struct orc_input {
	s16 distance; /* from the previous entry's code to this one's */
	struct {
		s16 sp_offset;
		s16 bp_offset;
		u8 bases;
		u8 flags;
	} entry; /* as the kernel has it, in any of its layouts */
};

#endif
