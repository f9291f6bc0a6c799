// SPDX-License-Identifier: GPL-2.0-only
/*
 * Assembly with four kinds of bad CFI; with -DMENDED, the same code with right CFI. Where a fault
 * makes the CFI read a wrong slot, that slot holds a real return address, so that it looks fine.
 */
#include "workload.h"

#ifdef MENDED
#define MEND(directives) directives
#else
#define MEND(directives) "/* " #directives " */\n"
#endif

#define BEGIN(name) ".text; .type " #name ", @function\n" #name ":\n"
#define END(name) ".size " #name ", . - " #name "\n"
#define GROW(bytes) ".cfi_adjust_cfa_offset " #bytes "\n"
#define CALL_LEAF "call leaf\n"

unsigned long leaf(unsigned long x);
unsigned long no_fde(unsigned long x, void *decoy);
unsigned long ignores_pushes(unsigned long x, void *decoy);
unsigned long forgets_state(unsigned long x, void *decoy);
unsigned long no_epilogue_cfi(unsigned long x, void *decoy);

/* clang-format off */
__asm__(BEGIN(no_fde)
	MEND(".cfi_startproc\n")
	"push %rsi\n" MEND(GROW(8))
	CALL_LEAF
	"pop %rsi\n" MEND(GROW(-8))
	"ret\n"
	MEND(".cfi_endproc\n")
	END(no_fde));

__asm__(BEGIN(ignores_pushes)
	".cfi_startproc\n"
	"push %rsi\n" GROW(8)
	"push %rsi\n" MEND(GROW(8))
	"push %rsi\n" MEND(GROW(8))
	CALL_LEAF
	"pop %rsi\n" MEND(GROW(-8))
	"pop %rsi\n" MEND(GROW(-8))
	"pop %rsi\n" GROW(-8)
	"ret\n"
	".cfi_endproc\n"
	END(ignores_pushes));

__asm__(BEGIN(forgets_state)
	".cfi_startproc\n"
	"push %rsi\n" GROW(8)
	"mov %rdi, %rax\n"
	"test $0x400, %edi\n"
	"jz 1f\n"
	MEND(".cfi_remember_state\n")
	"pop %rsi\n" GROW(-8)
	"ret\n"
	"1:\n" MEND(".cfi_restore_state\n")
	CALL_LEAF
	"pop %rsi; .cfi_def_cfa_offset 8\n"
	"ret\n"
	".cfi_endproc\n"
	END(forgets_state));

__asm__(BEGIN(no_epilogue_cfi)
	".cfi_startproc\n"
	"push %rbp\n" GROW(8) ".cfi_offset %rbp, -16\n"
	"mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
	"push %rbx; .cfi_offset %rbx, -24\n"
	"push %rsi\n"
	CALL_LEAF
	"add $8, %rsp\n"
	"pop %rbx\n"
	"pop %rbp\n" MEND(".cfi_def_cfa %rsp, 8\n.cfi_restore %rbp\n")
	"inc %rax\n"
	"ret\n"
	".cfi_endproc\n"
	END(no_epilogue_cfi));
/* clang-format on */

__attribute__((noinline, used)) unsigned long leaf(unsigned long x)
{
	return mix(x);
}

FUNCTION void *return_address(void)
{
	return __builtin_return_address(0);
}

FUNCTION unsigned long call_all(unsigned long x)
{
	void *(*volatile indirect)(void) = return_address;
	volatile unsigned long variable[1 + (x >> 9 & 3)];
	void *decoy = indirect();

	variable[0] = no_fde(x, decoy);
	x = forgets_state(ignores_pushes(variable[0], decoy), decoy);
	return keep(no_epilogue_cfi(x, decoy));
}

int main(int argc, char **argv)
{
	unsigned long x = 1;

	for (long n = iterations(argc, argv); n; n--)
		x = call_all(x);
	return finish(x);
}
