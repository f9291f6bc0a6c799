// SPDX-License-Identifier: GPL-2.0-only
/* Threads, fork() and vfork(), all at work together and yielding to one another. */
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static long count;

FUNCTION unsigned long leaf(unsigned long x)
{
	return mix(x);
}

FUNCTION unsigned long work(unsigned long x)
{
	for (long n = count; n; n--) {
		x = leaf(x) + n;
		if (n % 4096 == 0)
			sched_yield();
	}
	return x;
}

FUNCTION void *in_thread(void *x)
{
	return (void *)keep(work((unsigned long)x));
}

FUNCTION void in_fork(unsigned long x)
{
	pid_t child = fork();

	if (child < 0)
		err(1, "fork");
	if (!child)
		_exit(!work(x));
}

FUNCTION void in_vfork(unsigned long x)
{
	pid_t child = vfork();

	if (child < 0)
		err(1, "vfork");
	if (!child)
		_exit(!work(x));
}

int main(int argc, char **argv)
{
	pthread_t threads[2];
	unsigned long x;
	int status;

	count = iterations(argc, argv);
	in_fork(1);
	for (long i = 0; i < 2; i++)
		if (pthread_create(&threads[i], NULL, in_thread, (void *)(2 + i)))
			errx(1, "cannot start a thread");
	in_vfork(4);
	x = work(5);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	while (wait(&status) > 0)
		if (status)
			errx(1, "a child failed");
	return finish(x);
}
