/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command line of 'unskew record'. */
#ifndef UNSKEW_CLI_RECORD_OPTIONS_H
#define UNSKEW_CLI_RECORD_OPTIONS_H

#include "record/options.h"

struct record_command {
	struct record_options options;
	bool quiet;
	bool answered; /* help or a list was printed, and there is nothing to record */
};

/* Clear @command afterwards, even on failure. */
bool unskew_record_command_parse(struct record_command *command, int argc, char **argv,
				 GError **error);
void unskew_record_command_clear(struct record_command *command);

#endif
