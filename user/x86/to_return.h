/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Follows the instructions on to a return, and sees what that would pop. This needs no entry, so it
 * serves where explore.h cannot: in a PLT, in code without symbols, and in a function's stray parts.
 */
#ifndef UNSKEW_X86_TO_RETURN_H
#define UNSKEW_X86_TO_RETURN_H

#include "image/rule.h"

/*
 * The rule at the instruction at @vaddr, or NULL if no return is found. *@switches is set if the
 * only ones found are on another stack.
 */
const struct rule *unskew_rule_to_return(struct binary *binary, u64 vaddr, bool *switches);

#endif
