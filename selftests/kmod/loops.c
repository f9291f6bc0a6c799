// SPDX-License-Identifier: GPL-2.0-only
#include "loops.h"

#define LABEL(name) ".globl " #name "\n" #name ":\n"

/* clang-format off */
asm(".pushsection .text\n"
    LABEL(counting_loop)
    "	mov $20000, %edi\n"
    LABEL(counting_loop_to)
    "	xor %eax, %eax\n"
    "	xor %edx, %edx\n"
    "	xor %ecx, %ecx\n"
    "	mov %rsp, %r8\n"
    LABEL(loop_count)
    "	inc %rax\n"
    LABEL(loop_copy)
    "	mov %rax, %rdx\n"
    LABEL(loop_push)
    "	push %rax\n"
    LABEL(loop_pop)
    "	pop %rcx\n"
    LABEL(loop_test)
    "	cmp %rdi, %rax\n"
    LABEL(loop_jump)
    "	jne loop_count\n"
    LABEL(loop_end)
    "	ret\n"

    LABEL(spin_with)
    "	mov %rsp, %r8\n"
    "	mov %rbp, %r9\n"
    "	mov %rdi, %rsp\n"
    "	mov %rsi, %rbp\n"
    "	mov $25000, %ecx\n"
    LABEL(spin_loop)
    "	dec %ecx\n"
    "	jnz spin_loop\n"
    ".type spin_loop, @function\n"
    ".size spin_loop, . - spin_loop\n"
    LABEL(spin_end)
    "	mov %r9, %rbp\n"
    "	mov %r8, %rsp\n"
    "	ret\n"

    "	.fill 16, 1, 0x90\n"
    LABEL(no_calls)
    "	.fill 64, 1, 0x90\n"
    "	ret\n"
    ".popsection\n");
/* clang-format on */
