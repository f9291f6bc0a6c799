// SPDX-License-Identifier: GPL-2.0-only
/* Work at the bottom of a recursion 3,000 frames deep. */
#include "workload.h"

FUNCTION unsigned long work(long count, unsigned long x)
{
	while (count--)
		x = keep(mix(x));
	return x;
}

FUNCTION unsigned long descend(int depth, long count, unsigned long x)
{
	return keep(depth > 1 ? descend(depth - 1, count, mix(x)) : work(count, x));
}

int main(int argc, char **argv)
{
	return finish(descend(3000, iterations(argc, argv), 1));
}
