/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef UNSKEW_FUZZ_LIFT_H
#define UNSKEW_FUZZ_LIFT_H

#include "capture/record.h"

#define LIFTED_PROGRAM 0xffffffff80400000ULL

/* What @record then points to lasts until the next call. */
void lift_into_kernel(struct record *record);

#endif
