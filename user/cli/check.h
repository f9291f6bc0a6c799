/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The modes of 'unskew check'. Each returns the exit status. */
#ifndef UNSKEW_CLI_CHECK_H
#define UNSKEW_CLI_CHECK_H

#include "cli/decoding.h"

struct check {
	struct decoding decoding;
	char **truths;
	char **trace_truths;
	char *perf_script;
	char *baseline;
	char **theirs;
	char **binaries;
	char **functions;
	char *only;
	u32 sides; /* what that leaves: a bit for each enum side */
	bool allow_unsampled;
	bool by_design; /* --known */
	bool json;
	bool ktap;
	bool verbose;
};

int unskew_check_truth(const struct check *check);
int unskew_check_findings(const struct check *check, struct decoder *decoder);
int unskew_check_binaries(const struct check *check, const struct command_line *line);

struct check_result;

/*
 * Prints @result in the format that was asked for, and returns EXIT_FINDINGS if anything in it
 * fails the run.
 */
int unskew_check_print(const struct check *check, struct check_result *result);

#endif
