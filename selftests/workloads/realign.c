// SPDX-License-Identifier: GPL-2.0-only
/* An over-aligned local beside a variable-length array: the CFA becomes a DWARF expression. */
#include "workload.h"

FUNCTION unsigned long leaf(volatile unsigned long *a, volatile unsigned long *b)
{
	return mix(*a + *b);
}

FUNCTION unsigned long realigned(unsigned long x)
{
	_Alignas(128) volatile unsigned long aligned = x;
	volatile unsigned long variable[1 + (x >> 9 & 15)];

	variable[0] = x;
	return leaf(&aligned, variable) + aligned;
}

int main(int argc, char **argv)
{
	unsigned long x = 1;

	for (long n = iterations(argc, argv); n; n--)
		x = realigned(x);
	return finish(x);
}
