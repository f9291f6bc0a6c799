// SPDX-License-Identifier: GPL-2.0-only
/* A function to put a uprobe on, which spends its time in its own code and in a callee. */
#include "workload.h"

FUNCTION unsigned long inner(unsigned long x)
{
	for (int i = 0; i < 2000; i++)
		x = keep(mix(x));
	return x;
}

FUNCTION unsigned long probed(unsigned long x)
{
	for (int i = 0; i < 2000; i++)
		x = keep(mix(x));
	return keep(inner(x));
}

FUNCTION unsigned long outer(unsigned long x)
{
	return keep(probed(x));
}

int main(int argc, char **argv)
{
	unsigned long x = 1;

	for (long n = iterations(argc, argv); n; n--)
		x = outer(x);
	return finish(x);
}
