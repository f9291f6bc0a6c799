// SPDX-License-Identifier: GPL-2.0-only
/* Calls into libc. With LD_BIND_NOT=1, each is a first call, through the lazy resolver. */
#include <string.h>

#include "workload.h"

FUNCTION unsigned long call_library(unsigned long x)
{
	char text[] = { (char)(x | 1), (char)(x >> 8), 0 };

	__asm__ volatile("" : : "r"(text) : "memory");
	return mix(x + strlen(text));
}

int main(int argc, char **argv)
{
	unsigned long x = 1;

	for (long n = iterations(argc, argv); n; n--)
		x = call_library(x);
	return finish(x);
}
