/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Rules from .sframe, of versions 2 and 3. libsframe is private to binutils, and reads only the
 * versions up to its own.
 */
#ifndef UNSKEW_IMAGE_SFRAME_H
#define UNSKEW_IMAGE_SFRAME_H

#include "image/rule.h"

/* NULL if no row covers @vaddr. A rule restores no register but IP, SP and BP. */
const struct rule *unskew_sframe_rule(struct binary *binary, u64 vaddr);
/* Whether it has a table that can be read. */
bool unskew_sframe_is_present(struct binary *binary);
/* A warning if it has a section that cannot be read; else NULL. */
const char *unskew_sframe_problem(struct binary *binary);

#endif
