// SPDX-License-Identifier: GPL-2.0-or-later
/* What the readers of all formats share. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "capture/file_id.h"
#include "capture/reader.h"

#define MAX_WARNINGS 32
/* File times advance in ticks, and the two clocks may drift apart by one part in this many. */
#define LONGEST_TICK 10000000
#define CLOCK_DRIFT 1000

static u64 birth_of(int fd)
{
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) || !(status.stx_mask & STATX_BTIME))
		return 0;
	return nanoseconds_of(
		(struct timespec){ status.stx_btime.tv_sec, status.stx_btime.tv_nsec });
}

void *unskew_reader_new(size_t size, int fd)
{
	struct reader *reader = g_malloc0(size);
	struct stat status;

	unskew_info_init(&reader->info);
	reader->warnings = g_ptr_array_new_with_free_func(g_free);
	reader->members = g_array_new(FALSE, FALSE, sizeof(struct member));
	reader->fd = fd;
	reader->position = CAPTURE_MAGIC_SIZE;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode)) {
		reader->size = status.st_size;
		reader->created = birth_of(fd);
		reader->written = nanoseconds_of(status.st_mtim);
	}
	return reader;
}

struct reader *unskew_reader_twin(const struct reader *reader)
{
	struct reader *twin = unskew_reader_new(sizeof(*twin), dup(reader->fd));

	twin->position = reader->position;
	twin->size = reader->size;
	return twin;
}

void unskew_reader_close(struct reader *reader)
{
	if (!reader)
		return;
	if (reader->release)
		reader->release(reader);
	unskew_info_clear(&reader->info);
	g_ptr_array_unref(reader->warnings);
	g_array_unref(reader->members);
	if (reader->fd >= 0)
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

/* The file was written after its last record, which ties the records' clock to the wall's. */
void unskew_reader_date(const struct reader *reader, u64 before_end, struct mapping_record *mapping)
{
	before_end -= before_end / CLOCK_DRIFT;
	if (before_end < reader->written)
		mapping->made_by = reader->written + LONGEST_TICK - before_end;
	mapping->capture_created = reader->created;
	mapping->capture_written = reader->written;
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
