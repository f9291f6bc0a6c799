// SPDX-License-Identifier: GPL-2.0-only
/* A target for the recorder. usage: stormy SPINS */
#include "storm.h"

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	storm_start();
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
		storm_spin();
	return 0;
}
