// SPDX-License-Identifier: GPL-2.0-only
/* Loads from the one kernel page that user code may read, if the kernel has vsyscall=emulate. */
#include "workload.h"

#define VSYSCALL_PAGE 0xffffffffff600000UL

FUNCTION unsigned long peek(unsigned long x)
{
	return mix(x + *(const volatile unsigned long *)VSYSCALL_PAGE);
}

int main(int argc, char **argv)
{
	unsigned long x = 1;

	for (long n = iterations(argc, argv); n; n--)
		x = peek(x);
	return finish(x);
}
