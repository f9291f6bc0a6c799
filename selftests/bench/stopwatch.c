// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs a command, and ends standard error with its CPU seconds, its peak kilobytes and its wall
 * seconds. GNU time rounds to 10 ms, and a child of Python inherits the interpreter's peak.
 */
#include <err.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static double seconds(struct timeval time)
{
	return time.tv_sec + time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
	double start = now();
	struct rusage usage;
	pid_t child;
	int status;

	if (argc < 2)
		errx(2, "usage: stopwatch COMMAND...");
	child = fork();
	if (!child) {
		execvp(argv[1], argv + 1);
		err(127, "%s", argv[1]);
	}
	if (child < 0 || wait4(child, &status, 0, &usage) < 0)
		err(1, "%s", argv[1]);
	fprintf(stderr, "\n%f %ld %f\n", seconds(usage.ru_utime) + seconds(usage.ru_stime),
		usage.ru_maxrss, now() - start);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
