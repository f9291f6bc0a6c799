/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Source lines and inlined functions, from DWARF or Go's table. */
#ifndef UNSKEW_IMAGE_SOURCE_H
#define UNSKEW_IMAGE_SOURCE_H

#include "image/function.h"

struct source_frame {
	const char *name; /* these three may be NULL */
	const char *file;
	const char *directory; /* to which the innermost frame's file may be relative */
	u32 line;
};

/*
 * Of struct source_frame: the inlined functions, innermost first, and last the real one. NULL for
 * kernel code whose file is not there.
 */
const GArray *unskew_source_frames(struct binary *binary, u64 vaddr);

#endif
