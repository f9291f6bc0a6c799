// SPDX-License-Identifier: GPL-2.0-only
/* One loop, longer than any LBR, under two callers of the same depth. */
#include "workload.h"

FUNCTION unsigned long churn(unsigned long x)
{
	for (int i = 0; i < 40; i++)
		x = keep(x * 5 + i);
	return x;
}

FUNCTION unsigned long first(unsigned long x)
{
	return keep(churn(x));
}

FUNCTION unsigned long second(unsigned long x)
{
	return keep(churn(x));
}

int main(int argc, char **argv)
{
	unsigned long x = 1;

	for (long n = iterations(argc, argv); n; n--)
		x = second(first(x));
	return finish(x);
}
