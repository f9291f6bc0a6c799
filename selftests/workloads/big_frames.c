// SPDX-License-Identifier: GPL-2.0-only
/* A caller with 20 KB of locals, which the default copy covers, and one with 130 KB. */
#include "workload.h"

FUNCTION unsigned long leaf(unsigned long x)
{
	for (int i = 0; i < 8; i++)
		x = mix(x);
	return x;
}

#define BIG_FRAME(name, bytes)                                   \
	FUNCTION unsigned long name(unsigned long x)             \
	{                                                        \
		volatile unsigned long pad[(bytes) / sizeof(x)]; \
		pad[0] = x;                                      \
		return leaf(x) + pad[0];                         \
	}

BIG_FRAME(holds_20k, 20000)
BIG_FRAME(holds_130k, 130000)

FUNCTION void touch_stack(void)
{
	volatile char pad[140000];

	for (size_t i = sizeof(pad); i; i -= 1000)
		pad[i - 1] = 1;
}

int main(int argc, char **argv)
{
	unsigned long x = 1;

	touch_stack();
	for (long n = iterations(argc, argv); n; n--)
		x = holds_130k(holds_20k(x));
	return finish(x);
}
