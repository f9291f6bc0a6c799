/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The places in the kernel that no call leads to, known by their symbols. */
#ifndef UNSKEW_UNWIND_KERNEL_NAMES_H
#define UNSKEW_UNWIND_KERNEL_NAMES_H

#include "x86/site.h"

bool unskew_kernel_is(const struct function *function, const char *name);
bool unskew_kernel_is_named(const struct function *function, const char *prefix);
/* Whether @function stands in for an indirect jump or a return, against speculation. */
bool unskew_kernel_is_thunk(const struct function *function);
/* Whether @site is the return address that a new task's stack is made up with. */
bool unskew_kernel_starts_task(const struct site *site);
/* Whether the CPU enters, leaves or starts the kernel in @function, which then has no caller. */
bool unskew_kernel_is_entry(const struct function *function);
/* Whether the kernel's frames can end with @function. */
bool unskew_kernel_is_root(const struct function *function);

#endif
