// SPDX-License-Identifier: GPL-2.0-or-later
/* Standard output, and the files that results go to. No failed write goes unreported. */
#include <errno.h>
#include <sys/stat.h>

#include "cli/cli.h"

static bool fail_to_write(const char *path, GError **error)
{
	bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;

	return unskew_fail(error, "cannot write %s: %s; %s", path, g_strerror(errno),
			   full ? "check the space on its disk" : "check where it leads");
}

static void flush_or_exit(void)
{
	g_autoptr(GError) error = NULL;

	if (!unskew_result_close(stdout, NULL, &error))
		exit(unskew_exit_with(error));
}

void unskew_print(GString *text)
{
	unskew_changes_check(false);
	fwrite(text->str, 1, text->len, stdout);
	flush_or_exit();
	g_string_truncate(text, 0);
}

void unskew_exit(int status)
{
	unskew_changes_check(true);
	flush_or_exit();
	exit(status);
}

bool unskew_result_spares(const char *path, int capture, GError **error)
{
	struct stat input, output;

	if (!path || stat(path, &output) || fstat(capture, &input) ||
	    input.st_dev != output.st_dev || input.st_ino != output.st_ino)
		return true;
	return unskew_misuse(error, "%s is the capture itself; choose another output", path);
}

FILE *unskew_result_open(const char *path, GError **error)
{
	FILE *file = !path || !strcmp(path, "-") ? stdout : fopen(path, "we");

	if (!file)
		unskew_fail(error, "cannot create %s: %s; choose another output", path,
			    g_strerror(errno));
	return file;
}

bool unskew_result_close(FILE *file, const char *path, GError **error)
{
	bool failed = ferror(file);

	failed |= (file == stdout ? fflush : fclose)(file) != 0;
	if (failed && !*error)
		fail_to_write(file == stdout ? "the output" : path, error);
	clearerr(stdout);
	return !failed;
}
