/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens a binary's DWARF, wherever its parts are and however they are packed. */
#ifndef UNSKEW_IMAGE_DWARF_FILE_H
#define UNSKEW_IMAGE_DWARF_FILE_H

#include <elfutils/libdw.h>

#include "image/binary.h"

/* NULL if it has none. Unless it *@has_names, only its line tables can be believed. */
Dwarf *unskew_dwarf_open(struct binary *binary, bool *has_names);
/* Says why some of it cannot be read, and the cure. The first reason is kept. */
void unskew_dwarf_note_problem(struct binary *binary, const char *format, ...) __printf(2, 3);

#endif
