// SPDX-License-Identifier: GPL-2.0-or-later
/* What the readers of all formats share. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "capture/reader.h"

#define MAX_WARNINGS 32

void *unskew_reader_new(size_t size, int fd)
{
	struct reader *reader = g_malloc0(size);
	struct stat status;

	unskew_info_init(&reader->info);
	reader->warnings = g_ptr_array_new_with_free_func(g_free);
	reader->fd = fd;
	reader->position = CAPTURE_MAGIC_SIZE;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		reader->size = status.st_size;
	return reader;
}

void unskew_reader_close(struct reader *reader)
{
	if (!reader)
		return;
	if (reader->release)
		reader->release(reader);
	unskew_info_clear(&reader->info);
	g_ptr_array_unref(reader->warnings);
	close(reader->fd);
	g_free(reader);
}

ssize_t unskew_reader_read(struct reader *reader, void *buffer, size_t size, GError **error)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = read(reader->fd, (u8 *)buffer + done, size - done);

		if (!got)
			break;
		if (got < 0 && errno != EINTR) {
			unskew_fail(error, "cannot read the capture: %s", g_strerror(errno));
			return -1;
		}
		done += MAX(got, 0);
	}
	reader->position += done;
	return (ssize_t)done;
}

void unskew_reader_warn(struct reader *reader, const char *format, ...)
{
	va_list args;

	if (reader->warnings->len >= MAX_WARNINGS)
		return;
	va_start(args, format);
	unskew_text_add_once(reader->warnings, format, args);
	va_end(args);
}
