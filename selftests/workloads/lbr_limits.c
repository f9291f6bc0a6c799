// SPDX-License-Identifier: GPL-2.0-only
/* More frames than an LBR holds, work on the way back past its wrap, and every so often a longjmp. */
#include <setjmp.h>

#include "workload.h"

#define FRAMES 43

static jmp_buf top;
static volatile unsigned long state = 1;

FUNCTION void work(void)
{
	for (int i = 0; i < 3; i++)
		state = mix(state);
}

FUNCTION void descend(int left)
{
	if (left)
		descend(left - 1);
	else if (!(state >> 20 & 3))
		_longjmp(top, 1);
	work();
	state++;
}

FUNCTION void run_once(void)
{
	if (!_setjmp(top))
		descend(FRAMES);
	work();
	state++;
}

int main(int argc, char **argv)
{
	for (long n = iterations(argc, argv); n; n--)
		run_once();
	return finish(state);
}
