/* SPDX-License-Identifier: GPL-2.0-only */
/* A 32-bit program that spins one frame below its entry point, and needs no 32-bit libc. */

	.globl _start
_start:
	xor %ebp, %ebp
	call spin
	mov $1, %eax /* exit */
	xor %ebx, %ebx
	int $0x80

spin:
	push %ebp
	mov %esp, %ebp
	mov $1000000, %ecx
1:	dec %ecx
	jnz 1b
	pop %ebp
	ret

	.section .note.GNU-stack, "", @progbits
