// SPDX-License-Identifier: GPL-2.0-only
/* Built with -fsplit-stack, whose __morestack() calls the rest of a function on a new stack. */
#include "workload.h"

FUNCTION unsigned long leaf(unsigned long x)
{
	return mix(x);
}

FUNCTION unsigned long outgrows(unsigned long x)
{
	volatile unsigned long words[1 << 14];

	words[0] = leaf(x);
	return words[0];
}

int main(int argc, char **argv)
{
	unsigned long x = 1;

	for (long n = iterations(argc, argv); n; n--)
		x = outgrows(x);
	return finish(x);
}
