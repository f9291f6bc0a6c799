// SPDX-License-Identifier: GPL-2.0-or-later
/* Messages on standard error. */
#include <unistd.h>

#include "base/text.h"
#include "cli/cli.h"

#define PROGRESS_PERIOD_US 500000

static bool progress_shown;

void unskew_progress_show(u64 position, u64 size)
{
	static s64 last;
	s64 now = g_get_monotonic_time();

	if (!last)
		last = now;
	if (now - last < PROGRESS_PERIOD_US)
		return;
	last = now;
	/* The pager may have taken over since the start. */
	progress_shown = isatty(STDERR_FILENO);
	if (progress_shown && size)
		fprintf(stderr, "\runskew: decoding, %" PRIu64 "%%", position * 100 / size);
	else if (progress_shown)
		fprintf(stderr, "\runskew: decoding, %" PRIu64 " MiB", position >> 20);
}

void unskew_progress_end(void)
{
	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
}

void unskew_say(const char *format, ...)
{
	g_autoptr(GString) line = g_string_new("unskew: ");
	va_list args;

	va_start(args, format);
	unskew_text_append_vprintf(line, format, args);
	va_end(args);
	fprintf(stderr, "%s\n", line->str);
}

int unskew_exit_with(const GError *error)
{
	if (!error)
		return EXIT_DONE;
	unskew_say("%s", error->message);
	return g_error_matches(error, UNSKEW_ERROR, UNSKEW_ERROR_USAGE) ? EXIT_USAGE : EXIT_FAILED;
}
