/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a function's instructions lie, which says whether its offsets compare across builds. */
#ifndef UNSKEW_CHECK_LAYOUT_H
#define UNSKEW_CHECK_LAYOUT_H

#include "image/function.h"

#define MAX_FUNCTION_SIZE (16U << 20)

/*
 * The size of @function's code. A symbol without a size runs on to the next, or off the end of its
 * module. Its code ends at the first return or jump that neither a branch nor @reach lies beyond.
 */
u64 unskew_layout_size(const struct function *function, u64 reach);
/*
 * A digest of the offset and the mnemonic of each instruction. Relocations and the kernel's patches
 * leave it as it is. It is 0 if @function is NULL, or has no code.
 */
u64 unskew_layout_digest(const struct function *function);

#endif
