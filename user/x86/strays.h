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
/*
 * Where much of a binary is such code, as in a stripped musl, a compiler made it without tables.
 * This divides it at each address that is called or taken. It acts once, before any analysis.
 */
void unskew_strays_divide(struct binary *binary);

#endif
