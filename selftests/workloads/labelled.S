/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A program whose samples carry their own truth. Each caller leaves its return address in a
 * register: R12 on the way to depth 1, R13 to depth 2 and R14 to depth 3. No function writes those
 * of its own depth or above, so they hold both before and after any of its instructions. The depth
 * is in bits 8 and 9 of the IP. It takes no C library. usage: labelled ROUNDS
 */
.macro function name
	.type \name, @function
\name:
	.cfi_startproc
.endm

.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm

.macro call_noted register, target
	lea .Lback\@(%rip), \register
	call \target
.Lback\@:
.endm

/* Keeps RAX changing, and leaves ZF random. */
.macro toss
	imul $69069, %rax
	inc %rax
	bt $40, %rax
	sbb %ecx, %ecx
.endm

	.text
	.p2align 10
.Lbase:
	.globl _start
function _start
	.cfi_undefined %rip
	mov 16(%rsp), %rsi
	xor %eax, %eax
	xor %r15d, %r15d
	test %rsi, %rsi
	jz 3f
0:	lodsb
	sub $'0', %al
	jb 3f
	imul $10, %r15
	add %rax, %r15
	jmp 0b
1:	toss
	jz 2f
	call_noted %r12, pushes
	jmp 3f
2:	call_noted %r12, pushes
	call_noted %r12, variable
3:	dec %r15
	jns 1b
	mov $60, %eax /* exit */
	xor %edi, %edi
	syscall
end _start

	.org .Lbase + 0x100, 0xcc
function pushes
	push %rbx
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset %rbx, 0
	push %rax
	.cfi_adjust_cfa_offset 8
	call_noted %r13, large
	toss
	jz 1f
	lea tail(%rip), %rbx
	call_noted %r13, *%rbx
1:	pop %rdx
	.cfi_adjust_cfa_offset -8
	pop %rbx
	.cfi_adjust_cfa_offset -8
	.cfi_restore %rbx
	ret
end pushes

function variable
	push %rbp
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset %rbp, 0
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	mov %eax, %edx
	and $0xf0, %edx
	sub %rdx, %rsp
	call_noted %r13, large
	call_noted %r13, tail
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	ret
end variable

	.org .Lbase + 0x200, 0xcc
function tail
	toss
	jmp large
end tail

function large
	sub $200, %rsp
	.cfi_adjust_cfa_offset 200
	call_noted %r14, leaf
	jz 1f
	call_noted %r14, leaf
1:	add $200, %rsp
	.cfi_adjust_cfa_offset -200
	ret
end large

	.org .Lbase + 0x300, 0xcc
function leaf
	toss
	ret
end leaf

	.section .note.GNU-stack, "", @progbits
