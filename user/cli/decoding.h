/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the commands that decode a capture have in common. */
#ifndef UNSKEW_CLI_DECODING_H
#define UNSKEW_CLI_DECODING_H

#include "cli/options.h"
#include "decode/decoder.h"

struct decoding {
	char *input; /* NULL for the default */
	bool takes_several; /* the command sets this, and then has them all in @inputs */
	char **inputs;
	struct decoder_options options;
	bool quiet;
};

/* Adds the shared options to the command's own, and parses them all. */
bool unskew_decoding_parse(struct decoding *decoding, struct command_line *line, int argc,
			   char **argv, GError **error);
/* The first capture that was named, or else the default. If that is perf.data, the user is told. */
const char *unskew_decoding_input(const struct decoding *decoding);
/* The same for a command that @takes_several: one or more, and then NULL. */
char **unskew_decoding_inputs(const struct decoding *decoding);
/*
 * Refuses a capture that writing to @output, which may be NULL, would destroy. The decoder lasts to
 * the end of the program, since freeing it piece by piece would take a twentieth of the time.
 */
struct decoder *unskew_decoding_open(const struct decoding *decoding, const char *output,
				     GError **error);
/* Ends the progress line, and prints the decoder's warnings. */
void unskew_decoding_finish(const struct decoding *decoding, const struct decoder *decoder);

#endif
