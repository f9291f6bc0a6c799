/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks whether the code that was unwound is the code that ran. */
#ifndef UNSKEW_RECONCILE_CODE_DOUBTS_H
#define UNSKEW_RECONCILE_CODE_DOUBTS_H

#include "unwind/evidence.h"

/*
 * Adds a doubt to each frame of the finished @stack whose code may not be what ran: the file may be
 * another, the sample's copy of the code differs from it, records of mappings were lost, or the
 * code has changed. It never takes a doubt away. A stack may be judged only after this.
 */
void unskew_doubt_code(const struct evidence *evidence, struct stack *stack);

#endif
