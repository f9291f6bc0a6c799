/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands, and how they speak to the user. */
#ifndef UNSKEW_CLI_CLI_H
#define UNSKEW_CLI_CLI_H

#include "base/base.h"

enum exit_status {
	EXIT_DONE,
	EXIT_FAILED,
	EXIT_USAGE,
	EXIT_FINDINGS,
};

/* argv[0] is the command's name. Each returns the exit status. */
int unskew_cmd_record(int argc, char **argv);
int unskew_cmd_script(int argc, char **argv);
int unskew_cmd_report(int argc, char **argv);
int unskew_cmd_export(int argc, char **argv);
int unskew_cmd_compare(int argc, char **argv);
int unskew_cmd_check(int argc, char **argv);
int unskew_cmd_doctor(int argc, char **argv);

/* Prints one line on standard error, with control characters escaped. */
void unskew_say(const char *format, ...) __printf(1, 2);
/* Prints @error, and returns the exit status that goes with it. */
int unskew_exit_with(const GError *error);

#endif
