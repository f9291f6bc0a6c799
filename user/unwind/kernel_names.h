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
/* Whether the CPU enters, leaves or starts the kernel at @site, which may be NULL. */
bool unskew_kernel_is_entry(const struct site *site);
/* Whether that is entry code which cannot have interrupted the kernel. */
bool unskew_kernel_is_root(const struct site *site);
bool unskew_kernel_is_int3(const struct site *site);
/* Whether the entry stubs call @function to push their registers. */
bool unskew_kernel_saves_regs(const struct function *function);
/* Whether @function is a page of kprobes, which runs copies of other functions' instructions. */
bool unskew_kernel_is_slot(const struct function *function);

#endif
