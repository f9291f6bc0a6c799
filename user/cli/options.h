/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A command's options, as tables that give both the parser and the help. It is getopt_long(),
 * because GOptionContext takes neither perf's -F99 nor a bare --pt before a command.
 */
#ifndef UNSKEW_CLI_OPTIONS_H
#define UNSKEW_CLI_OPTIONS_H

#include "cli/cli.h"

struct cli_option {
	char letter; /* or 0 */
	const char *name;
	const char *value; /* what the help calls it; NULL if it takes none */
	const char *help; /* NULL hides the option */

	/* It does one of these, or with none it is accepted and ignored. Texts point into argv. */
	bool *set;
	bool *unset;
	char **text; /* the last one holds */
	char ***texts; /* all of them, NULL-terminated */
	const char *refusal;

	char *bare; /* makes the value optional, and stands for it */
	bool once;
	bool many; /* with @texts: the arguments behind it are further values */
	bool claimed; /* its values are fetched with unskew_options_claim() */
	GPtrArray *given; /* the parser's own */
};

struct command_line {
	const char *arguments; /* for the help; NULL if the command takes none */
	const char *summary;
	const char *examples;
	const char *stray_cure; /* for an argument, where it takes none */
	bool runs_command; /* the first argument starts a command, even without "--" */

	GArray *options;
	GPtrArray *words; /* the arguments before the command */
	char **command; /* what follows "--", or NULL */
};

/* @table ends with an empty entry. A name or a letter that is taken keeps its first meaning. */
void unskew_options_add(struct command_line *line, const struct cli_option *table);
/*
 * Stores each option's value where its entry says, and fills @line's words and command. It fails
 * with a usage error. For --help, it prints that and exits.
 */
bool unskew_options_parse(struct command_line *line, int argc, char **argv, GError **error);
/*
 * The values that were given for an option, NULL-terminated; or NULL. An option such as compare's
 * --cpu is both a filter and a target of a recording. If the line has a command to run, it is the
 * target, and this returns NULL.
 */
char **unskew_options_claim(struct command_line *line, const char *name);
/* The name of one of the first @count options that was given and not claimed; else NULL. */
const char *unskew_options_given(const struct command_line *line, guint count);
/* The name of an option that was given and is not among @names, which end with NULL; else NULL. */
const char *unskew_options_besides(const struct command_line *line, const char *const *names);
void unskew_options_clear(struct command_line *line);

typedef struct command_line command_line_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(command_line_t, unskew_options_clear)

#endif
