/* SPDX-License-Identifier: GPL-2.0-only */
/* The program in version-1-kernel.usk: _start calls outer, which calls inner, which asks the kernel. */
#include <asm/unistd.h>

#define FUNCTION(name) .type name, @function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

	.globl _start
FUNCTION(_start)
	.cfi_undefined rip
2:	mov $__NR_read, %eax	/* Each byte of input starts a round. */
	xor %edi, %edi
	lea -8(%rsp), %rsi
	mov $1, %edx
	syscall
	mov $600, %ebx
1:	call outer
	dec %ebx
	jnz 1b
	jmp 2b
END(_start)

FUNCTION(outer)
	push %rbp
	.cfi_adjust_cfa_offset 8
	.cfi_offset rbp, -16
	mov $60, %ebp
1:	dec %ebp
	jnz 1b
	call inner
	pop %rbp
	.cfi_adjust_cfa_offset -8
	ret
END(outer)

FUNCTION(inner)
	mov $__NR_getppid, %eax
	syscall
	ret
END(inner)
