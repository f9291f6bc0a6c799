/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rules from .eh_frame and .debug_frame, or else from Go's table. */
#ifndef UNSKEW_IMAGE_UNWIND_TABLE_H
#define UNSKEW_IMAGE_UNWIND_TABLE_H

#include "image/rule.h"

/* NULL if no table covers @vaddr. */
const struct rule *unskew_cfi_rule(struct binary *binary, u64 vaddr);

#endif
