// SPDX-License-Identifier: GPL-2.0-only
/* Moves to the other of two CPUs from the bottom of a recursion, again and again. */
#include <sched.h>

#include "workload.h"

FUNCTION unsigned long descend(int depth, int cpu, unsigned long x)
{
	cpu_set_t set;

	if (depth)
		return keep(descend(depth - 1, cpu, mix(x)));
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "this needs two CPUs");
	return x;
}

int main(int argc, char **argv)
{
	unsigned long x = 1;

	for (long n = iterations(argc, argv); n; n--)
		x = descend((int)(x >> 30 & 7), (int)(n % 2), x);
	return finish(x);
}
