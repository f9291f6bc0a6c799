// SPDX-License-Identifier: GPL-2.0-only
/* Something for each filter to choose: two processes, named threads, two binaries and two callers. */
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define BUFFER_SIZE (1 << 20)

static long rounds;

FUNCTION unsigned long churn(unsigned long x, long count)
{
	while (count--)
		x = mix(x) + count;
	return x;
}

FUNCTION unsigned long often(unsigned long x)
{
	return churn(x, 300000) + 1;
}

FUNCTION unsigned long seldom(unsigned long x)
{
	return churn(x, 100000) + 1;
}

FUNCTION void *work(void *name)
{
	char *buffer = malloc(BUFFER_SIZE);
	unsigned long x = 1;

	prctl(PR_SET_NAME, name);
	for (long i = 0; i < rounds; i++) {
		x = often(x) + seldom(x);
		for (int pass = 0; pass < 8; pass++) {
			memset(buffer, (int)x, BUFFER_SIZE);
			__asm__ volatile("" : : "r"(buffer) : "memory");
		}
	}
	free(buffer);
	return (void *)x;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	rounds = iterations(argc, argv);
	if (!fork())
		return finish((unsigned long)work("child"));
	pthread_create(&thread, NULL, work, "a thread");
	work("first");
	pthread_join(thread, NULL);
	wait(NULL);
	return 0;
}
