// SPDX-License-Identifier: GPL-2.0-or-later
/* The walk-throughs' program: short functions, so that many samples fall on calls and returns. */
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION static __attribute__((noinline)) unsigned long

FUNCTION scramble(unsigned long word)
{
	return (word ^ word >> 29) * 0xbf58476d1ce4e5b9;
}

FUNCTION hash_pair(unsigned long left, unsigned long right)
{
	return scramble(left) + 3 * scramble(right);
}

FUNCTION hash_row(unsigned long seed)
{
	unsigned long hash = seed;

	for (unsigned long column = 0; column <= seed % 4; column++)
		hash = hash_pair(hash, seed + column);
	return hash;
}

int main(int argc, char **argv)
{
	unsigned long hash = 1;

	for (long rows = argc > 1 ? atol(argv[1]) : 100000000; rows > 0; rows--)
		hash = hash_row(hash) ^ rows;
	fprintf(stderr, "hash %lx\n", hash);
	return 0;
}
