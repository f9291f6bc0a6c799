// SPDX-License-Identifier: GPL-2.0-only
/* Faults in CFI that following the code to its return does not show. */
#include "workload.h"

unsigned long jumps_back(unsigned long x, void *decoy);
unsigned long hides_bp(unsigned long x);

/* clang-format off */
__asm__(".text; .type jumps_back, @function\n"
	"jumps_back: .cfi_startproc\n"
	"push %rsi\n" /* the CFI leaves this out */
	"mov %rdi, %rax\n"
	"rol $7, %rax\n"
	"lea 1f(%rip), %rcx\n"
	"notrack jmp *%rcx\n"
	"1: pop %rsi\n"
	"ret\n"
	".cfi_endproc; .size jumps_back, . - jumps_back\n");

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

	variable[0] = jumps_back(mix(x), indirect());
	return keep(hides_bp(variable[0]));
}

int main(int argc, char **argv)
{
	unsigned long x = 1;

	for (long n = iterations(argc, argv); n; n--)
		x = call_both(x);
	return finish(x);
}
