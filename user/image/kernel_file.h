/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A vmlinux or a module's file. It gives names and DWARF, but never code: that is patched at boot. */
#ifndef UNSKEW_IMAGE_KERNEL_FILE_H
#define UNSKEW_IMAGE_KERNEL_FILE_H

#include <elfutils/libdw.h>

#include "image/function.h"

/* Fails unless @path is a vmlinux with DWARF, and that of @build_id if this has a size. */
bool unskew_kernel_file_check(const char *path, const struct build_id *build_id, GError **error);
/* The text symbols of the kernel's file as lines of kallsyms, or NULL. */
char *unskew_kernel_file_symbols(struct binary *kernel);
/* Relocated, and owned by @binary, which is the kernel or a function's origin. NULL if there is none. */
Dwarf *unskew_kernel_file_dwarf(struct binary *binary);
/* Finds where @function starts in that DWARF. */
bool unskew_kernel_file_place(struct binary *binary, const struct function *function, u64 *start);

#endif
