/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The code that gcc links into every binary to run its constructors and destructors: _init and
 * _fini, and the functions of crtbegin.o and crtend.o. It is told by its place and shape, so that it is
 * found in a stripped binary, and so that no other function passes for it by its name.
 */
#ifndef UNSKEW_X86_STARTUP_H
#define UNSKEW_X86_STARTUP_H

#include "image/binary.h"

bool unskew_is_startup_stub(struct binary *binary, u64 vaddr);

#endif
