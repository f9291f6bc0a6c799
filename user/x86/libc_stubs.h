/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The places that no call leads to, which the C library and the loader make by hand. */
#ifndef UNSKEW_X86_LIBC_STUBS_H
#define UNSKEW_X86_LIBC_STUBS_H

#include "x86/site.h"

const struct rule *unskew_root_rule(struct binary *binary);
/* The kernel's signal frame, if @vaddr is in code that calls rt_sigreturn; else NULL. */
const struct rule *unskew_restorer_rule(struct binary *binary, u64 vaddr);
/* The root's rule if @site is in the code that a program starts with; else NULL. */
const struct rule *unskew_entry_stub_rule(const struct site *site);

#endif
