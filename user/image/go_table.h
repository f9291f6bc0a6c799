/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Go's table of functions (pclntab), from Go 1.18 on. The runtime needs it for its own tracebacks,
 * so no way of stripping removes it. It has names, frame sizes, source lines and inlined calls.
 */
#ifndef UNSKEW_IMAGE_GO_TABLE_H
#define UNSKEW_IMAGE_GO_TABLE_H

#include "image/rule.h"
#include "image/source.h"

/* A function's go_flags. The first three are the table's own. */
enum {
	GO_TOP_FRAME = BIT(0), /* the runtime's tracebacks end here */
	GO_WRITES_SP = BIT(1), /* it sets SP in a way that its frame sizes do not show */
	GO_ASSEMBLY = BIT(2),
	GO_FUNCTION = BIT(7), /* every function of the table has this */
};

/* Adds the table's functions, whose names win over those of any symbol. */
void unskew_go_add_functions(struct binary *binary);
/*
 * The rule that the frame size at @vaddr gives, which holds up to @end; or NULL. Like Go's
 * .debug_frame, it says where the return address is, and nothing of a saved BP.
 */
const struct rule *unskew_go_rule(struct binary *binary, u64 vaddr, u64 *end);
/*
 * @frames holds the frame of the function at @vaddr. This gives it its line, and puts the
 * inlined ones in front of it.
 */
void unskew_go_add_lines(struct binary *binary, u64 vaddr, GArray *frames);

#endif
