// SPDX-License-Identifier: GPL-2.0-only
/* Each way to start a task, to trace one, and to end it. */
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "load.h"

static char *const nothing_to_do[] = { "load", DO_NOTHING, NULL };

static void run_self(void)
{
	TRY(execv(SELF, nothing_to_do));
}

static void run_script(void)
{
	static const char text[] = "#!/bin/true\n";
	int file = TRY(open("script", O_WRONLY | O_CREAT, 0700));

	TRY(write(file, text, strlen(text)));
	close(file);
	TRY(execv("script", nothing_to_do));
}

static void *do_nothing(void *unused)
{
	return NULL;
}

static void enter_namespaces(void)
{
	TRY(unshare(CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWPID));
	in_child(run_self);
}

static void trace_child(void)
{
	static const int requests[] = { PTRACE_SINGLESTEP, PTRACE_SYSCALL, PTRACE_SYSCALL,
					PTRACE_CONT };
	pid_t child = TRY(fork());

	if (!child) {
		if (!TRY(ptrace(PTRACE_TRACEME, 0, NULL, NULL)))
			raise(SIGSTOP);
		getppid();
		_exit(0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(requests) && waitpid(child, NULL, 0) > 0; i++) {
		TRY(ptrace(PTRACE_GETREGS, child, NULL, buffer));
		TRY(ptrace(PTRACE_POKEDATA, child, buffer, NULL));
		TRY(ptrace(requests[i], child, NULL, NULL));
	}
	TRY(waitid(P_PID, child, (void *)buffer, WEXITED));
}

void load_processes(void)
{
	pthread_t thread;
	pid_t child;

	in_child(run_self);
	in_child(run_script);
	unlink("script");
	if (!posix_spawn(&child, SELF, NULL, NULL, nothing_to_do, NULL))
		TRY(waitpid(child, NULL, 0));
	if (!pthread_create(&thread, NULL, do_nothing, NULL))
		pthread_join(thread, NULL);
	in_child(enter_namespaces);
	trace_child();
	in_child(abort);
}
