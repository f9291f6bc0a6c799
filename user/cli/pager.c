// SPDX-License-Identifier: GPL-2.0-or-later
/* Long output on a terminal. It starts with the first output, so a recorded command runs without. */
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

/* As perf sets it: quit if it fits, show colours, cut long lines, and leave the screen as it is. */
#define LESS_OPTIONS "FRSX"

static bool allowed;
static GPid pager;

void unskew_pager_allow(void)
{
	allowed = true;
}

static const char *pager_command(void)
{
	const char *chosen = g_getenv("UNSKEW_PAGER")	    ?:
				     g_getenv("PERF_PAGER") ?:
							      g_getenv("PAGER");
	g_autofree char *less = chosen ? NULL : g_find_program_in_path("less");

	return chosen ?: less ? "less" : "";
}

static bool spawn(const char *command, int *input)
{
	g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LESS", LESS_OPTIONS, FALSE);
	/* The shell says 127 for a program that it cannot find. The output must not be lost then. */
	g_autofree char *script = g_strdup_printf("%s\n[ $? != 127 ] || cat", command);

	return g_spawn_async_with_pipes(NULL, (char *[]){ "/bin/sh", "-c", script, NULL },
					environment, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &pager,
					input, NULL, NULL, NULL);
}

void unskew_pager_start(void)
{
	const char *command;
	int input;

	if (!allowed)
		return;
	allowed = false;
	command = pager_command();
	if (!isatty(STDOUT_FILENO) || !*command || !spawn(command, &input))
		return;
	unskew_progress_end();
	unskew_exit_catch_signals();
	fflush(stdout);
	dup2(input, STDOUT_FILENO);
	/* Warnings would be drawn over, unless they are paged too. */
	if (isatty(STDERR_FILENO))
		dup2(input, STDERR_FILENO);
	close(input);
}

void unskew_pager_wait(void)
{
	if (!pager)
		return;
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	waitpid(pager, NULL, 0);
}
