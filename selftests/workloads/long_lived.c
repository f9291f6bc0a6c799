// SPDX-License-Identifier: GPL-2.0-only
/* A random walk in call depth, between 20 and 50 frames: the outer ones never return meanwhile. */
#include "workload.h"

#define SHALLOWEST 20
#define DEEPEST 50

static long steps_left;

FUNCTION unsigned long shuffle(unsigned long x)
{
	for (int i = 0; i < 4; i++)
		x = x >> 17 & 1 ? mix(x) : keep(x * 3 + 1);
	return x;
}

FUNCTION unsigned long wander(int depth, unsigned long x);

FUNCTION unsigned long detour(int depth, unsigned long x)
{
	return keep(wander(depth + 1, shuffle(x)));
}

FUNCTION unsigned long wander(int depth, unsigned long x)
{
	static unsigned long (*const volatile ways[])(int, unsigned long) = { wander, detour };

	while (steps_left-- > 0) {
		x = shuffle(mix(x));
		if (depth > SHALLOWEST && (depth >= DEEPEST || x >> 40 & 1))
			break;
		x = ways[x >> 50 & 1](depth + 1, x);
	}
	return x;
}

int main(int argc, char **argv)
{
	steps_left = iterations(argc, argv);
	return finish(wander(0, 1));
}
