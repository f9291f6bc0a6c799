// SPDX-License-Identifier: GPL-2.0-or-later
/* Messages on standard error. */
#include "base/text.h"
#include "cli/cli.h"

void unskew_say(const char *format, ...)
{
	g_autoptr(GString) line = g_string_new("unskew: ");
	g_autofree char *text = NULL;
	va_list args;

	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	unskew_text_append(line, text, "");
	fprintf(stderr, "%s\n", line->str);
}

int unskew_exit_with(const GError *error)
{
	if (!error)
		return EXIT_DONE;
	unskew_say("%s", error->message);
	return g_error_matches(error, UNSKEW_ERROR, UNSKEW_ERROR_USAGE) ? EXIT_USAGE : EXIT_FAILED;
}
