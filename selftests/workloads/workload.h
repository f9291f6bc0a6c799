/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A workload with this header takes an iteration count. Most thread a changing value through their
 * calls, so that no two instants have the same registers, and print that value at the end.
 */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

/* A function that stays one: never inlined, cloned or merged with its like. */
#ifdef __clang__
#define FUNCTION static __attribute__((noinline))
#else
#define FUNCTION static __attribute__((noipa))
#endif

static inline long iterations(int argc, char **argv)
{
	char *end = NULL;
	long count = argc == 2 ? strtol(argv[1], &end, 10) : 0;

	if (count <= 0 || *end)
		errx(2, "give one argument: a positive number of iterations");
	return count;
}

static inline unsigned long mix(unsigned long x)
{
	return x * 6364136223846793005UL + (x >> 29) + 1;
}

/* Keeps a call from becoming a tail call, and a value from being optimized away. */
static inline unsigned long keep(unsigned long x)
{
	__asm__ volatile("" : "+r"(x));
	return x;
}

static inline int finish(unsigned long x)
{
	return printf("%lx\n", x) < 0;
}

#endif
