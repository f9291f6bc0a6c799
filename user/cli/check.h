/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The two halves of 'unskew check'. Each returns the exit status. */
#ifndef UNSKEW_CLI_CHECK_H
#define UNSKEW_CLI_CHECK_H

#include "cli/decoding.h"

struct check {
	struct decoding decoding;
	char *truth;
	char *perf_script;
	char *baseline;
	char *theirs;
	char **functions;
	bool json;
	bool ktap;
	bool verbose;
};

int unskew_check_truth(const struct check *check, struct decoder *decoder);
int unskew_check_findings(const struct check *check, struct decoder *decoder);

#endif
