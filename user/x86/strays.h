/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Code that has neither a symbol nor an FDE, as in a stripped binary. Assembly keeps its tables in
 * the same gaps, so bytes count as a function only where something calls them or jumps to them.
 */
#ifndef UNSKEW_X86_STRAYS_H
#define UNSKEW_X86_STRAYS_H

#include "image/function.h"

/*
 * Adds such functions to those of @binary, before any has been analysed. Returns what is left of its
 * code sections, but for padding, as an array of struct segment.
 */
GArray *unskew_strays_adopt(struct binary *binary);

#endif
