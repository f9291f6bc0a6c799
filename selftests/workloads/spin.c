// SPDX-License-Identifier: GPL-2.0-only
/*
 * A target for the recorder. usage: spin MILLISECONDS [family | syscalls | naps | moves]
 * It uses that much CPU time; with "family", so do a thread and a child. With "naps" it mostly
 * sleeps, which suits a test that waits for a sample. With "moves" it then uses as much on CPU 1.
 */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long milliseconds;
static int rounds = 100000;
static useconds_t nap;

static void *spin(void *unused)
{
	struct timespec used;

	do {
		for (volatile int i = 0; i < rounds; i++)
			continue;
		if (nap)
			usleep(nap);
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	} while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds);
	return unused;
}

static void allow(const char *amount)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	milliseconds = used.tv_sec * 1000 + used.tv_nsec / 1000000 + strtol(amount, NULL, 10);
}

static int spin_and_move(const char *amount)
{
	cpu_set_t second;

	CPU_ZERO(&second);
	CPU_SET(1, &second);
	spin(NULL);
	if (sched_setaffinity(0, sizeof(second), &second))
		return 1;
	allow(amount);
	return !!spin(NULL);
}

static int spin_as_family(void)
{
	pid_t child = fork();
	pthread_t thread;

	if (!child)
		return !!spin(NULL);
	if (child < 0 || pthread_create(&thread, NULL, spin, NULL))
		return 1;
	spin(NULL);
	return pthread_join(thread, NULL) || wait(NULL) != child;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 2 ? argv[2] : "";

	if (argc < 2)
		return 2;
	allow(argv[1]);
	if (!strcmp(mode, "moves"))
		return spin_and_move(argv[1]);
	if (!strcmp(mode, "family"))
		return spin_as_family();
	if (!strcmp(mode, "syscalls"))
		rounds = 1;
	if (!strcmp(mode, "naps")) {
		rounds = 20000;
		nap = 100000;
	}
	return !!spin(NULL);
}
