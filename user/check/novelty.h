/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Holds findings against a baseline. Where a function has kept its layout they match by instruction.
 * Where it has not, offsets mean nothing, and they match by function and kind.
 */
#ifndef UNSKEW_CHECK_NOVELTY_H
#define UNSKEW_CHECK_NOVELTY_H

#include "check/baseline.h"

/*
 * Sets the novelty of each finding, and the fate of each old one. A finding of which only a part is
 * known is divided, so @findings has to be divisible.
 */
void unskew_novelty_judge(struct baseline *baseline, struct findings *findings);

#endif
