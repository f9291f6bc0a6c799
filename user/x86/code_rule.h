/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rules from the code itself: follow the instructions to a return, and see what it would pop. */
#ifndef UNSKEW_X86_CODE_RULE_H
#define UNSKEW_X86_CODE_RULE_H

#include "x86/site.h"

/* Holds @site->cfi against the code, and sets @site->confirmed or @site->code if that can tell. */
void unskew_code_rule_examine(struct site *site);
/* The rule at the kernel's signal frame, if @vaddr is in code that calls rt_sigreturn. */
const struct rule *unskew_code_rule_restorer(struct binary *binary, u64 vaddr);

#endif
