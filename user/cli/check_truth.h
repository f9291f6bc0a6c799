/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_CLI_CHECK_TRUTH_H
#define UNSKEW_CLI_CHECK_TRUTH_H

#include "cli/decoding.h"

struct truth_options {
	char *truth;
	char *perf_script;
	gboolean json;
	gboolean verbose;
};

/* "check --truth". Returns the exit status. */
int unskew_check_truth(const struct decoding *decoding, struct decoder *decoder,
		       const struct truth_options *options);

#endif
