/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_CLI_CHECK_FINDINGS_H
#define UNSKEW_CLI_CHECK_FINDINGS_H

#include "cli/decoding.h"

struct findings_options {
	char *baseline;
	char *theirs;
	char **functions;
	gboolean json;
	gboolean ktap;
	gboolean verbose;
};

/* "check" without a truth. Returns the exit status. */
int unskew_check_findings(const struct decoding *decoding, struct decoder *decoder,
			  const struct findings_options *options);

#endif
