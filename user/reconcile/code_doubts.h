/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks whether the code that was unwound is the code that ran. */
#ifndef UNSKEW_RECONCILE_CODE_DOUBTS_H
#define UNSKEW_RECONCILE_CODE_DOUBTS_H

#include "unwind/evidence.h"

/* Adds to each frame of the finished @stack the doubts about its code. */
void unskew_doubt_code(const struct evidence *evidence, struct stack *stack);

#endif
