// SPDX-License-Identifier: GPL-2.0-only
/* Faults in CFI that the code does not give away: a frame of a size that it cannot know, and BP. */
#include "workload.h"

unsigned long hides_frame(unsigned long x, void *decoy, long size);
unsigned long hides_bp(unsigned long x);

/* clang-format off */
__asm__(".text; .type hides_frame, @function\n"
	"hides_frame: .cfi_startproc\n"
	"sub %rdx, %rsp\n" /* the CFI leaves this out */
	"mov %rsi, (%rsp)\n"
	"mov %rdi, %rax\n"
	"rol $7, %rax\n"
	"neg %rdx; sub %rdx, %rsp\n"
	"ret\n"
	".cfi_endproc; .size hides_frame, . - hides_frame\n");

__asm__(".type hides_bp, @function\n"
	"hides_bp: .cfi_startproc\n"
	"push %rbp; .cfi_adjust_cfa_offset 8\n" /* it does not say where BP went */
	"lea -64(%rsp), %rbp\n"
	"movq $1, 8(%rbp)\n"
	"lea 1(%rdi), %rax\n"
	"pop %rbp; .cfi_adjust_cfa_offset -8\n"
	"ret\n"
	".cfi_endproc; .size hides_bp, . - hides_bp\n");
/* clang-format on */

FUNCTION void *return_address(void)
{
	return __builtin_return_address(0);
}

FUNCTION unsigned long call_both(unsigned long x)
{
	void *(*volatile indirect)(void) = return_address;
	volatile unsigned long variable[1 + (x >> 9 & 3)];

	variable[0] = hides_frame(mix(x), indirect(), 8);
	return keep(hides_bp(variable[0]));
}

int main(int argc, char **argv)
{
	unsigned long x = 1;

	for (long n = iterations(argc, argv); n; n--)
		x = call_both(x);
	return finish(x);
}
