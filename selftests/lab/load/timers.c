// SPDX-License-Identifier: GPL-2.0-only
/* Timers that interrupt the idle task, user code and a system call. */
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>

#include "load.h"

#define MILLISECOND 1000000

static const struct itimerspec soon = { .it_value.tv_nsec = 20 * MILLISECOND };
static volatile sig_atomic_t expired;

static void note_expiry(int number)
{
	expired = true;
}

static void run_until_expiry(clockid_t clock, bool in_kernel)
{
	timer_t timer;

	expired = false;
	if (TRY(timer_create(clock, NULL, &timer)) || TRY(timer_settime(timer, 0, &soon, NULL)))
		return;
	while (!expired)
		if (in_kernel)
			syscall(SYS_clock_gettime, clock, buffer);
	TRY(timer_delete(timer));
}

void load_timers(void)
{
	int file = TRY(timerfd_create(CLOCK_REALTIME, 0));

	signal(SIGALRM, note_expiry);
	run_until_expiry(CLOCK_MONOTONIC, false);
	run_until_expiry(CLOCK_MONOTONIC, true);
	run_until_expiry(CLOCK_PROCESS_CPUTIME_ID, true);
	TRY(timerfd_settime(file, 0, &soon, NULL));
	TRY(read(file, buffer, PAGE));
	TRY(setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 1000 }, NULL));
	/* The first sleep may be cut short by that signal. */
	nanosleep(&soon.it_value, NULL);
	nanosleep(&(struct timespec){ .tv_nsec = 200 * MILLISECOND }, NULL);
}
