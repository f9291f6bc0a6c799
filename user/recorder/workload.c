// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/workload.h"

#define STATUS_NOT_RUN 127
#define STATUS_SIGNALLED 128

/* Waits for a byte. The channel closes at a successful exec, and else carries back its errno. */
static G_NORETURN void run_child(int channel, char **argv, bool quiet_stdout)
{
	char go;

	if (quiet_stdout)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (read(channel, &go, sizeof(go)) == sizeof(go)) {
		execvp(argv[0], argv);
		send(channel, &errno, sizeof(errno), MSG_NOSIGNAL);
	}
	_exit(STATUS_NOT_RUN);
}

bool unskew_workload_prepare(struct workload *workload, char **argv, bool quiet_stdout,
			     GError **error)
{
	g_autofree char *program = g_find_program_in_path(argv[0]);
	int ends[2];
	pid_t pid;

	if (!program)
		return unskew_fail(
			error,
			"cannot run '%s': there is no such executable; check its name and PATH",
			argv[0]);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return unskew_fail(error, "cannot start '%s': %s; raise 'ulimit -n'", argv[0],
				   g_strerror(errno));
	pid = fork();
	if (!pid) {
		close(ends[0]);
		run_child(ends[1], argv, quiet_stdout);
	}
	if (pid < 0) {
		unskew_fail(error, "cannot start '%s': %s; free some memory, or raise 'ulimit -u'",
			    argv[0], g_strerror(errno));
		close(ends[0]);
	} else {
		*workload = (struct workload){ .argv = argv, .pid = pid, .channel = ends[0] };
	}
	close(ends[1]);
	return pid > 0;
}

bool unskew_workload_start(struct workload *workload, GError **error)
{
	int code = 0;

	if (send(workload->channel, "", 1, MSG_NOSIGNAL) < 0 ||
	    recv(workload->channel, &code, sizeof(code), 0) < 0)
		code = errno;
	return !code || unskew_fail(error, "cannot run '%s': %s; check that it runs by itself",
				    workload->argv[0], g_strerror(code));
}

static bool reap(struct workload *workload, int flags)
{
	int status = 0;

	if (!workload->pid)
		return true;
	if (!waitpid(workload->pid, &status, flags))
		return false;
	workload->status = WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) :
						 WEXITSTATUS(status);
	workload->pid = 0;
	close(workload->channel);
	return true;
}

bool unskew_workload_has_exited(struct workload *workload)
{
	return reap(workload, WNOHANG);
}

void unskew_workload_end(struct workload *workload)
{
	if (reap(workload, WNOHANG))
		return;
	shutdown(workload->channel, SHUT_RDWR);
	kill(workload->pid, SIGTERM);
	kill(workload->pid, SIGCONT);
	reap(workload, 0);
}
