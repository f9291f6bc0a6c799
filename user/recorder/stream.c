// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/record.h"
#include "recorder/stream.h"

/* A mapping record with the longest path, and the record of a loss ahead of it. */
#define MAX_RECORD (PATH_MAX + 256)

static int event_fd(const struct stream *stream, unsigned int index)
{
	return g_array_index(stream->fds, int, index);
}

static int map_buffers(struct stream *stream, int fd)
{
	size_t size = CAPTURE_PAGE_SIZE + stream->size;
	void *area = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	/* perf refuses to lock more memory than is allowed with EPERM. */
	if (area == MAP_FAILED)
		return errno == EPERM ? ENOMEM : errno;
	stream->page = area;
	if (!stream->aux_size)
		return 0;

	stream->page->aux_offset = size;
	stream->page->aux_size = stream->aux_size;
	area = mmap(NULL, stream->aux_size, PROT_READ | (stream->aux_overwrite ? 0 : PROT_WRITE),
		    MAP_SHARED, fd, (off_t)size);
	if (area == MAP_FAILED)
		return errno == EPERM ? ENOMEM : errno;
	stream->aux = area;
	return 0;
}

int unskew_stream_add(struct stream *stream, int tid, bool inherit)
{
	struct perf_event_attr attr = *stream->attr;
	unsigned int before = stream_nr_events(stream);
	int fd, code;

	attr.inherit = inherit;
	fd = (int)syscall(SYS_perf_event_open, &attr, tid, stream->cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return errno;
	if (!stream->fds)
		stream->fds = g_array_new(FALSE, FALSE, sizeof(int));
	g_array_append_val(stream->fds, fd);

	if (before)
		code = ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, event_fd(stream, 0)) ? errno : 0;
	else
		code = map_buffers(stream, fd);
	/* An event that started with no buffer would lose records, or for a trace stay stopped. */
	if (!code && !attr.enable_on_exec && !stream->held && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
		code = errno;
	if (code)
		unskew_stream_truncate(stream, before);
	return code;
}

void unskew_stream_truncate(struct stream *stream, unsigned int keep)
{
	while (stream_nr_events(stream) > keep) {
		close(event_fd(stream, stream->fds->len - 1));
		g_array_set_size(stream->fds, stream->fds->len - 1);
	}
	if (keep)
		return;
	if (stream->aux)
		munmap(stream->aux, stream->aux_size);
	if (stream->page)
		munmap(stream->page, CAPTURE_PAGE_SIZE + stream->size);
	g_clear_pointer(&stream->fds, g_array_unref);
	g_clear_pointer(&stream->unwrapped, g_free);
	stream->aux = NULL;
	stream->page = NULL;
	stream->head = stream->tail = stream->crowded_to = 0;
	stream->hung_up = false;
}

void unskew_stream_enable(struct stream *stream, bool enable)
{
	stream->held &= !enable;
	for (unsigned int i = 0; i < stream_nr_events(stream); i++)
		ioctl(event_fd(stream, i), enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
		      0);
}

void unskew_stream_refresh(struct stream *stream)
{
	/* Pairs with the barrier in the kernel's perf_output_put_handle(). */
	if (stream->page)
		stream->head = __atomic_load_n(&stream->page->data_head, __ATOMIC_ACQUIRE);
}

static const u8 *buffer(const struct stream *stream)
{
	return (const u8 *)stream->page + CAPTURE_PAGE_SIZE;
}

/* Records are aligned to the size of a header, so a header never wraps. */
static const struct perf_event_header *oldest(const struct stream *stream)
{
	return (const void *)(buffer(stream) + stream->tail % stream->size);
}

const struct perf_event_header *unskew_stream_peek(struct stream *stream)
{
	const struct perf_event_header *header;
	size_t room;

	if (stream->tail == stream->head)
		return NULL;
	header = oldest(stream);
	room = stream->size - stream->tail % stream->size;
	if (header->size <= room)
		return header;

	stream->unwrapped = g_realloc(stream->unwrapped, header->size);
	memcpy(stream->unwrapped, header, room);
	memcpy((u8 *)stream->unwrapped + room, buffer(stream), header->size - room);
	return stream->unwrapped;
}

static void note_crowding(struct stream *stream)
{
	u64 head = __atomic_load_n(&stream->page->data_head, __ATOMIC_RELAXED);

	if (head - stream->tail + MAX_RECORD <= stream->size)
		return;
	if (stream->crowded_to <= stream->tail)
		stream->crowded_from = stream->tail + stream->size - MIN(MAX_RECORD, stream->size);
	stream->crowded_to = head;
}

bool unskew_stream_consume(struct stream *stream)
{
	note_crowding(stream);
	stream->tail += oldest(stream)->size;
	/* Pairs with the load of the tail in the kernel's __perf_output_begin(). */
	__atomic_store_n(&stream->page->data_tail, stream->tail, __ATOMIC_RELEASE);
	return stream->tail > stream->crowded_from && stream->tail <= stream->crowded_to;
}
