// SPDX-License-Identifier: GPL-2.0-only
/* Recursion through two call sites, so that a skewed stack still looks plausible. */
#include "workload.h"

FUNCTION unsigned long fibonacci(int n, unsigned long x)
{
	if (n < 2)
		return mix(x);
	return keep(fibonacci(n - 2, fibonacci(n - 1, x)));
}

int main(int argc, char **argv)
{
	unsigned long x = 1;

	for (long n = iterations(argc, argv); n; n--)
		x = fibonacci(12, x);
	return finish(x);
}
