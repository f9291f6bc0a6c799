/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Holds a sample's own copy of the code against a binary. */
#ifndef UNSKEW_IMAGE_CODE_MATCH_H
#define UNSKEW_IMAGE_CODE_MATCH_H

#include "image/binary.h"

enum code_match {
	CODE_UNKNOWN, /* the binary has no code there */
	CODE_SAME, /* but for breakpoints, and for what the loader relocates */
	CODE_PATCHED,
	CODE_OTHER,
};

/* @bias is what to add to an address in @binary to get those of the lines. */
enum code_match unskew_code_match(struct binary *binary, u64 bias, struct code_copy copy);

#endif
