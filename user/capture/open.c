// SPDX-License-Identifier: GPL-2.0-or-later
/* Tells the formats apart. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "capture/perf/format.h"
#include "capture/perf/perf.h"
#include "capture/usk/usk.h"

static bool read_magic(int fd, char *magic, const char *path, GError **error)
{
	struct reader probe = { .fd = fd };
	ssize_t size;

	size = unskew_reader_read(&probe, magic, CAPTURE_MAGIC_SIZE, error);
	if (!size)
		return unskew_fail(error, "%s is empty; record it again", path);
	return size > 0;
}

static struct reader *open_file(const char *path, GError **error)
{
	int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
	char magic[CAPTURE_MAGIC_SIZE] = { 0 };

	if (fd < 0) {
		unskew_fail(error, "cannot open %s: %s; %s", path, g_strerror(errno),
			    errno == EACCES ?
				    "a capture is private to the user who recorded it" :
				    "name a capture with -i, or make one with 'unskew record'");
		return NULL;
	}
	if (read_magic(fd, magic, path, error)) {
		if (!memcmp(magic, USK_MAGIC, sizeof(magic)))
			return unskew_usk_open(fd, error);
		if (!memcmp(magic, PERF_MAGIC, sizeof(magic)))
			return unskew_perf_open(fd, error);
		if (!memcmp(magic, PERF_MAGIC_BIG_ENDIAN, sizeof(magic)))
			unskew_fail(error, "%s is from a big-endian machine; read it with perf",
				    path);
		else
			unskew_fail(error,
				    "%s is neither a .usk nor a perf.data; name a capture with -i",
				    path);
	}
	close(fd);
	return NULL;
}

struct reader *unskew_reader_open(const char *path, GError **error)
{
	g_autofree char *head = g_build_filename(path, PERF_DIRECTORY_HEAD, NULL);

	if (!strcmp(path, "-") || !g_file_test(path, G_FILE_TEST_IS_DIR))
		return open_file(path, error);
	if (access(head, F_OK) && errno == ENOENT) {
		unskew_fail(
			error,
			"%s is a directory, and not one of perf's, which has a file '" PERF_DIRECTORY_HEAD
			"'; name a capture with -i",
			path);
		return NULL;
	}
	return open_file(head, error);
}

struct reader *unskew_reader_reopen(const struct reader *reader, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", reader->fd);

	return open_file(path, error);
}
