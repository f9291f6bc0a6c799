// SPDX-License-Identifier: GPL-2.0-only
/* CFI that misses an epilogue, so that it is wrong on a return or a tail call; and a false root. */
#include "workload.h"

unsigned long returns_early(unsigned long x);
unsigned long jumps_on(unsigned long x, unsigned long (*next)(unsigned long));
unsigned long false_root(unsigned long x);

/* clang-format off */
__asm__(".text; .type returns_early, @function\n"
	"returns_early: .cfi_startproc\n"
	"sub $24, %rsp; .cfi_def_cfa_offset 32\n"
	"lea 7(%rdi, %rdi, 2), %rax\n"
	"add $24, %rsp\n"
	"ret\n"
	".cfi_endproc; .size returns_early, . - returns_early\n");

__asm__(".type jumps_on, @function\n"
	"jumps_on: .cfi_startproc\n"
	"push %rbx; .cfi_def_cfa_offset 16\n"
	"rol $5, %rdi\n"
	"pop %rbx\n"
	"jmp *%rsi\n"
	".cfi_endproc; .size jumps_on, . - jumps_on\n");

__asm__(".type false_root, @function\n"
	"false_root: .cfi_startproc; .cfi_undefined %rip\n"
	"push %rbx\n"
	"call returns_early\n"
	"pop %rbx\n"
	"ret\n"
	".cfi_endproc; .size false_root, . - false_root\n");
/* clang-format on */

FUNCTION unsigned long call_all(unsigned long x)
{
	return keep(false_root(jumps_on(returns_early(x), returns_early)));
}

int main(int argc, char **argv)
{
	unsigned long x = 1;

	for (long n = iterations(argc, argv); n; n--)
		x = call_all(x);
	return finish(x);
}
