// SPDX-License-Identifier: GPL-2.0-only
/* Time in the vDSO, whose code only the recording machine has. */
#include <time.h>

#include "workload.h"

FUNCTION unsigned long read_clock(unsigned long x)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return mix(x + time(NULL) + now.tv_nsec);
}

int main(int argc, char **argv)
{
	unsigned long x = 1;

	for (long n = iterations(argc, argv); n; n--)
		x = read_clock(x);
	return finish(x);
}
