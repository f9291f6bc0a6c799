// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "recorder/process.h"

#define PRIORITY (-10)

static const int ignored[NR_IGNORED_SIGNALS] = { SIGHUP, SIGPIPE, SIGXFSZ };

static void set_signals(struct process *process)
{
	static const int wanted[] = { SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGUSR2 };
	sigset_t mask;

	sigemptyset(&mask);
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		sigaddset(&mask, wanted[i]);
	signal(SIGCHLD, SIG_DFL);
	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++) {
		sigaction(ignored[i], &(struct sigaction){ .sa_handler = SIG_IGN },
			  &process->actions[i]);
		/* nohup must keep its meaning, and a blocked signal is queued even if it is ignored. */
		if (process->actions[i].sa_handler == SIG_IGN)
			sigdelset(&mask, ignored[i]);
	}
	sigprocmask(SIG_BLOCK, &mask, &process->mask);
	process->signals = signalfd(-1, &mask, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool unskew_process_prepare(struct process *process, GError **error)
{
	process->changed = true;
	getrlimit(RLIMIT_NOFILE, &process->files);
	setrlimit(RLIMIT_NOFILE,
		  &(struct rlimit){ process->files.rlim_max, process->files.rlim_max });
	/* A reader that waits its turn behind the targets loses samples. */
	process->priority = getpriority(PRIO_PROCESS, 0);
	setpriority(PRIO_PROCESS, 0, MIN(PRIORITY, process->priority));
	set_signals(process);
	return process->signals >= 0 ||
	       unskew_fail(error, "cannot wait for signals: %s; raise 'ulimit -n'",
			   g_strerror(errno));
}

void unskew_process_take_signals(struct process *process)
{
	struct signalfd_siginfo info;

	while (read(process->signals, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGUSR2)
			process->snapshot_wanted = true;
		else if (info.ssi_signo != SIGCHLD)
			process->stop_wanted = true;
	}
}

void unskew_process_restore(struct process *process)
{
	if (!process->changed)
		return;
	if (process->signals >= 0) {
		unskew_process_take_signals(process);
		close(process->signals);
	}
	sigprocmask(SIG_SETMASK, &process->mask, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		sigaction(ignored[i], &process->actions[i], NULL);
	setpriority(PRIO_PROCESS, 0, process->priority);
	setrlimit(RLIMIT_NOFILE, &process->files);
}
