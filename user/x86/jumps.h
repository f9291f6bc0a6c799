/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Jumps that are not what they seem: those between the parts of one function, and thunks. */
#ifndef UNSKEW_X86_JUMPS_H
#define UNSKEW_X86_JUMPS_H

#include "image/function.h"
#include "x86/insn.h"

/* pause; lfence; and a short jump back */
#define SPECULATION_TRAP_SIZE 7
#define MAX_JUMPERS_INTO 32

/* A retpoline's call pushes the address of such a trap, which only speculation ever runs. */
bool unskew_is_speculation_trap(const struct binary *binary, u64 vaddr);
/* Whether @vaddr holds a retpoline's call, which makes no frame. */
bool unskew_is_retpoline(const struct binary *binary, u64 vaddr);
/* Whether that call only fills the CPU's stack of returns, and so nothing jumps by its word. */
bool unskew_call_is_push(const struct binary *binary, u64 vaddr);
/* Whether @insn calls code that first drops the return address, as a return thunk does. */
bool unskew_call_is_jump(const struct binary *binary, const struct insn *insn);
/*
 * Lists the functions that may jump into @function, and returns their number. Jumps to its first
 * instruction count only with @to_start, which has to be the same each time that it is asked about.
 * It may list too many, as it does not decode.
 */
u32 unskew_jumpers_into(struct function *function, bool to_start,
			struct function *found[MAX_JUMPERS_INTO]);
/* The function into whose middle @part jumps, or NULL. Only a jump table may lead the other way. */
struct function *unskew_jumps_back_to(const struct function *part);

#endif
