// SPDX-License-Identifier: GPL-2.0-only
/* Goes back to frames that have returned, by copying them in again, as greenlets do. */
#include <setjmp.h>
#include <string.h>

#include "workload.h"

#define SLICE_BYTES 256

static volatile unsigned long state = 1;
static char slice[SLICE_BYTES], *slice_end;
static jmp_buf parked;
static volatile int resumed;

FUNCTION void copy_in_and_jump(void)
{
	memcpy(slice_end - SLICE_BYTES, slice, SLICE_BYTES);
	longjmp(parked, 1);
}

FUNCTION void resume_from_below(void)
{
	volatile char distance[2 * SLICE_BYTES];

	distance[0] = resumed++;
	copy_in_and_jump();
	state = distance[0];
}

FUNCTION void after_resuming(void)
{
	state = mix(state);
}

FUNCTION void park(int resume)
{
	if (resume)
		resume_from_below();
	if (setjmp(parked))
		after_resuming();
	else
		memcpy(slice, slice_end - SLICE_BYTES, SLICE_BYTES);
	state = mix(state);
}

FUNCTION void first(void)
{
	park(0);
	state = mix(state);
}

FUNCTION void second(void)
{
	park(1);
	state = mix(state);
}

int main(int argc, char **argv)
{
	static volatile long left;

	slice_end = __builtin_frame_address(0);
	for (left = iterations(argc, argv); left; left--) {
		resumed = 0;
		first();
		if (!resumed)
			second();
	}
	return finish(state);
}
