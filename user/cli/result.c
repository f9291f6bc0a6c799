// SPDX-License-Identifier: GPL-2.0-or-later
/* Standard output, and the files that results go to. No failed write goes unreported. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"

/* A result is written beside its place, and renamed at the end. A command has one at a time. */
static struct {
	char *path;
	char *place;
} draft;

static bool fail_to_write(const char *path, GError **error)
{
	bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;

	return unskew_fail(error, "cannot write %s: %s; %s", path, g_strerror(errno),
			   full ? "check the space on its disk" : "check where it leads");
}

void unskew_print(GString *text)
{
	g_autoptr(GError) error = NULL;

	unskew_changes_check(false);
	if (text->len)
		unskew_pager_start();
	fwrite(text->str, 1, text->len, stdout);
	if (!unskew_result_close(stdout, NULL, &error))
		unskew_exit(unskew_exit_with(error));
	g_string_truncate(text, 0);
}

bool unskew_result_spares(const char *path, int capture, GError **error)
{
	struct stat input, output;

	if (!path || stat(path, &output) || fstat(capture, &input) ||
	    input.st_dev != output.st_dev || input.st_ino != output.st_ino)
		return true;
	return unskew_misuse(error, "%s is the capture itself; choose another output", path);
}

/* Returns NULL where @path has to be written as it is: a device, a pipe, or a locked directory. */
static FILE *open_draft(const char *path)
{
	g_autofree char *place = realpath(path, NULL);
	g_autofree char *directory = NULL;
	g_autofree char *name = NULL;
	struct stat old;
	int fd;

	if (g_str_has_prefix(path, "/dev/") && !g_str_has_prefix(path, "/dev/shm/"))
		return NULL;
	if (place ? stat(place, &old) || !S_ISREG(old.st_mode) || access(place, W_OK) :
		    !lstat(path, &old))
		return NULL;
	directory = g_path_get_dirname(place ?: path);
	name = g_build_filename(directory, ".unskew-XXXXXX", NULL);
	unskew_exit_catch_signals();
	fd = g_mkstemp_full(name, O_WRONLY | O_CLOEXEC, place ? old.st_mode & 0600 : 0666);
	if (fd < 0)
		return NULL;
	draft.path = g_steal_pointer(&name);
	draft.place = g_strdup(place ?: path);
	if (place) {
		(void)!fchown(fd, old.st_uid, old.st_gid);
		fchmod(fd, old.st_mode & 0777);
	}
	return fdopen(fd, "w");
}

FILE *unskew_result_open(const char *path, GError **error)
{
	FILE *file = !path || !strcmp(path, "-") ? stdout : open_draft(path) ?: fopen(path, "we");

	if (!file)
		unskew_fail(error, "cannot create %s: %s; choose another output", path,
			    g_strerror(errno));
	return file;
}

void unskew_result_discard(void)
{
	if (draft.path)
		unlink(draft.path);
}

/*
 * Renames the draft. What was decoded before an error is better than nothing, but it does not
 * replace an older result. Returns false if the rename fails.
 */
static bool put_in_place(bool is_whole)
{
	unskew_changes_check(true);
	if (!is_whole && !access(draft.place, F_OK))
		return true;
	if (rename(draft.path, draft.place))
		return false;
	g_clear_pointer(&draft.path, g_free);
	return true;
}

bool unskew_result_close(FILE *file, const char *path, GError **error)
{
	bool failed = ferror(file), is_output = file == stdout;

	failed |= (is_output ? fflush : fclose)(file) != 0;
	if (!failed && !is_output && draft.path)
		failed = !put_in_place(!*error);
	if (failed && !*error)
		fail_to_write(is_output ? "the output" : path, error);
	clearerr(stdout);
	return !failed;
}
