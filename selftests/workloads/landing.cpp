// SPDX-License-Identifier: GPL-2.0-only
/*
 * An exception passes frames that only BP describes. libgcc then overwrites the saved BP and a
 * return address with those of the landing pad, while its CFI still points at them.
 */
#include <alloca.h>

#include "workload.h"

extern "C" {

FUNCTION unsigned long fail(unsigned long x)
{
	*(volatile char *)alloca(16 + x % 64) = 0;
	if (x % 2)
		throw x;
	throw(int) x;
}

FUNCTION unsigned long pass(unsigned long x)
{
	*(volatile char *)alloca(16 + x % 64) = 0;
	return keep(fail(x));
}

FUNCTION unsigned long attempt(unsigned long x)
{
	*(volatile char *)alloca(16 + x % 64) = 0;
	try {
		return keep(pass(x));
	} catch (...) {
		return mix(x);
	}
}
}

int main(int argc, char **argv)
{
	unsigned long x = 1;

	for (long n = iterations(argc, argv); n; n--)
		x = attempt(x);
	return finish(x);
}
