// SPDX-License-Identifier: GPL-2.0-only
/*
 * A few calls for tracers to hook, in user code and in getpgid(). It runs a precise counter of its
 * own around them, so that a sweep has nothing else to sample.
 */
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

FUNCTION unsigned long called_directly(unsigned long x)
{
	return mix(x + getpgid(1));
}

FUNCTION unsigned long called_indirectly(unsigned long x)
{
	return mix(x);
}

FUNCTION unsigned long hooked(unsigned long x, unsigned long (*function)(unsigned long))
{
	return keep(function(called_directly(x)));
}

int main(int argc, char **argv)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_INSTRUCTIONS,
		.sample_period = 1000000007,
		.precise_ip = 2,
		.wakeup_events = 1, /* or PEBS would batch its records */
		.disabled = 1,
	};
	long count = iterations(argc, argv);
	int counter = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	/* The first round binds symbols and maps pages. */
	unsigned long x = hooked(1, called_indirectly);

	if (counter < 0 || ioctl(counter, PERF_EVENT_IOC_ENABLE, 0))
		err(1, "cannot count instructions");
	while (count--)
		x = hooked(x, called_indirectly);
	ioctl(counter, PERF_EVENT_IOC_DISABLE, 0);
	return finish(x);
}
