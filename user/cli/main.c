// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/cli.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
	bool pages;
} commands[] = {
	{ "record", unskew_cmd_record, "sample a command, running tasks or CPUs into a capture",
	  false },
	{ "script", unskew_cmd_script, "print each sample with its stack", true },
	{ "report", unskew_cmd_report, "sum the samples by function", true },
	{ "annotate", unskew_cmd_annotate, "show the cost of a function's instructions", true },
	{ "export", unskew_cmd_export, "write the stacks for other tools", false },
	{ "compare", unskew_cmd_compare, "show how the precise levels differ", true },
	{ "check", unskew_cmd_check, "hold the stacks against each other, or against the truth",
	  true },
	{ "doctor", unskew_cmd_doctor, "check what this machine can record", false },
	{},
};

static void print_usage(FILE *out)
{
	fputs("usage: unskew COMMAND [OPTIONS]\n\n", out);
	for (const struct command *command = commands; command->name; command++)
		fprintf(out, "  %-8s %s\n", command->name, command->summary);
	fputs("\n'unskew COMMAND --help' gives a command's options, with examples.\n", out);
}

static int run_command(int argc, char **argv)
{
	const char *name = argv[0];

	for (const struct command *command = commands; command->name; command++) {
		g_autofree char *program = NULL;

		if (strcmp(name, command->name) != 0)
			continue;
		program = g_strconcat("unskew ", name, NULL);
		g_set_prgname(program);
		if (command->pages)
			unskew_pager_allow();
		return command->run(argc, argv);
	}
	unskew_say("'%s' is not a command; 'unskew --help' lists them", name);
	return EXIT_USAGE;
}

static int run(int argc, char **argv)
{
	const char *name = argv[0];

	if (!strcmp(name, "help") && argc > 1)
		return run_command(2, (char *[]){ argv[1], "--help", NULL });
	if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help")) {
		print_usage(stdout);
		return EXIT_DONE;
	}
	if (!strcmp(name, "--version") || !strcmp(name, "version")) {
		puts("unskew " UNSKEW_VERSION);
		return EXIT_DONE;
	}
	return run_command(argc, argv);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	unskew_changes_catch();
	unskew_exit(run(argc - 1, argv + 1));
}
