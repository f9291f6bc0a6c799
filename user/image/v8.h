/* SPDX-License-Identifier: GPL-2.0-or-later */
/* V8 links code of its own compiler into its binary: the builtins, which have no CFI. */
#ifndef UNSKEW_IMAGE_V8_H
#define UNSKEW_IMAGE_V8_H

#include "image/space.h"

/* For code without CFI. @function is NULL if nothing names it. */
bool unskew_v8_is_builtin(struct binary *binary, const struct function *function);
/*
 * V8 lists its builtins along with its JIT code. This gives those names to the files in @space
 * that have been stripped of them, and adds what it changes to @changes.
 */
void unskew_v8_name_builtins(const struct space *space, GArray *changes);

#endif
