// SPDX-License-Identifier: GPL-2.0-or-later
/* The ways out. None leaves half a result behind, or a pager that has lost its terminal. */
#include <signal.h>
#include <unistd.h>

#include "cli/cli.h"

static void tidy_up(void)
{
	unskew_result_discard();
	unskew_pager_wait();
}

void unskew_exit_now(int status)
{
	tidy_up();
	_exit(status);
}

void unskew_exit(int status)
{
	g_autoptr(GError) error = NULL;

	unskew_changes_check(true);
	if (!unskew_result_close(stdout, NULL, &error))
		status = unskew_exit_with(error);
	tidy_up();
	exit(status);
}

static void on_signal(int number)
{
	tidy_up();
	signal(number, SIG_DFL);
	raise(number);
}

void unskew_exit_catch_signals(void)
{
	static const int fatal[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ };
	struct sigaction action = { .sa_handler = on_signal }, old;

	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
		if (!sigaction(fatal[i], NULL, &old) && old.sa_handler != SIG_IGN)
			sigaction(fatal[i], &action, NULL);
}
