/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the commands that decode a capture have in common. */
#ifndef UNSKEW_CLI_DECODING_H
#define UNSKEW_CLI_DECODING_H

#include <stdio.h>

#include "analysis/decoder.h"
#include "cli/cli.h"

struct decoding {
	char *input;
	struct decoder_options options;
	bool quiet;
};

struct usage {
	const char *arguments; /* NULL if the command takes none but its options */
	const char *summary;
	const char *examples;
	const GOptionEntry *options;
};

/* Parses the command's own options and the shared ones, and leaves any arguments in @argv. */
bool unskew_decoding_parse(struct decoding *decoding, const struct usage *usage, int *argc,
			   char ***argv, GError **error);
void unskew_decoding_clear(struct decoding *decoding);
/* Ends the progress line, and prints the decoder's warnings. */
void unskew_decoding_finish(const struct decoding *decoding, const struct decoder *decoder);
/* The index of @word among @choices, in any letter case; -1 with an error that lists them. */
int unskew_choose(const char *option, const char *word, const char *const *choices, int count,
		  GError **error);

/* NULL and "-" are standard output. It refuses to overwrite the capture that is being read. */
FILE *unskew_result_open(const char *path, const struct decoder *decoder, GError **error);
bool unskew_result_close(FILE *file, const char *path, GError **error);
/* Writes @text to standard output and empties it. Returns false if that has failed. */
bool unskew_print(GString *text);

typedef struct decoding decoding_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(decoding_t, unskew_decoding_clear)

#endif
