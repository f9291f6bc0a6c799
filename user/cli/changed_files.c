// SPDX-License-Identifier: GPL-2.0-or-later
/* Ends the command if a binary is written to while it is in use. See image/watch.h. */
#include <signal.h>
#include <unistd.h>

#include "cli/cli.h"
#include "image/watch.h"

#define CHECK_INTERVAL_US 20000
#define CHECKS_APART 20

/* This may run in a signal handler, so it cannot use unskew_say(). */
static G_NORETURN void give_up(const char *what)
{
	static const char rest[] =
		" changed while it was being read, so the results cannot be trusted; run the command again, with a copy for --binaries if the old file is needed\n";
	char line[PATH_MAX + sizeof(rest) + sizeof("unskew: ")];
	char *at = stpcpy(line, "unskew: ");

	for (size_t i = 0; what[i] && i < PATH_MAX; i++)
		*at++ = g_ascii_iscntrl(what[i]) ? '?' : what[i];
	at = stpcpy(at, rest);
	(void)!write(STDERR_FILENO, line, at - line);
	unskew_exit_now(EXIT_FAILED);
}

/* libelf trusts what it has checked once, so new contents can lead it astray as well. */
static void on_fault(int number, siginfo_t *info, void *context G_GNUC_UNUSED)
{
	const char *path = unskew_watch_changed();

	if (path)
		give_up(path);
	if (number == SIGBUS && info->si_code == BUS_ADRERR)
		give_up("the capture, a binary or a debug file");
	raise(number);
}

void unskew_changes_catch(void)
{
	static const int faults[] = { SIGBUS, SIGSEGV };
	struct sigaction action = { .sa_sigaction = on_fault,
				    .sa_flags = SA_SIGINFO | SA_RESETHAND };

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		sigaction(faults[i], &action, NULL);
}

void unskew_changes_check(bool is_last)
{
	static s64 next;
	s64 start = g_get_monotonic_time();
	const char *path;

	if (!is_last && start < next)
		return;
	path = unskew_watch_changed();
	if (path)
		give_up(path);
	/* With thousands of binaries a check is slow, and must not take most of the time. */
	next = start + MAX(CHECK_INTERVAL_US, CHECKS_APART * (g_get_monotonic_time() - start));
}
