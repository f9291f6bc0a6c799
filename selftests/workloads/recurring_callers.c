// SPDX-License-Identifier: GPL-2.0-only
/* Two callers of one function that leave every register as it was, so that windows look empty. */
#include "workload.h"

static volatile long left;

FUNCTION void idle(void)
{
	__asm__ volatile("nop; nop");
}

FUNCTION void first(void)
{
	idle();
	__asm__ volatile("nop");
}

FUNCTION void second(void)
{
	idle();
	__asm__ volatile("nop");
}

int main(int argc, char **argv)
{
	for (left = iterations(argc, argv); left; left = left - 1) {
		first();
		second();
	}
	return 0;
}
