// SPDX-License-Identifier: GPL-2.0-only
/* Small functions with unlike frames: calls, returns, pushes, pops, LEAVE and a tail jump. */
#include "workload.h"

FUNCTION unsigned long leaf(unsigned long x)
{
	return mix(x);
}

FUNCTION unsigned long small(unsigned long x)
{
	volatile unsigned long pad[3];

	pad[0] = x;
	return leaf(x) + pad[0];
}

FUNCTION unsigned long large(unsigned long x)
{
	volatile unsigned long pad[70];

	pad[0] = x;
	return (x & 8 ? small(x) : leaf(x)) + pad[0];
}

FUNCTION unsigned long variable(unsigned long x)
{
	volatile unsigned long pad[1 + (x >> 9 & 15)];

	pad[0] = x;
	return small(x + 1) + pad[0];
}

FUNCTION unsigned long tail(unsigned long x)
{
	return large(leaf(x));
}

FUNCTION unsigned long saves(unsigned long x)
{
	unsigned long a = leaf(x), b = small(a), c = large(b), d = tail(c);

	return a + b * c + (d ^ x);
}

int main(int argc, char **argv)
{
	static unsigned long (*const table[])(unsigned long) = { small, variable, tail, saves };
	unsigned long x = 1;

	for (long n = iterations(argc, argv); n; n--)
		x = table[x >> 20 & 3](x) + n;
	return finish(x);
}
