// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/trace_store.h"

#define MAX_STREAMS 8192
#define MAX_PADDING 7

static void free_stream(void *data)
{
	struct trace_stream *stream = data;

	if (stream->data)
		munmap((void *)stream->data, stream->size);
	if (stream->fd >= 0)
		close(stream->fd);
	g_array_unref(stream->breaks);
	g_free(stream);
}

void unskew_trace_store_clear(struct trace_store *store)
{
	g_clear_pointer(&store->streams, g_ptr_array_unref);
}

/* /tmp is often in memory, and a trace can be larger than that. */
static const char *spool_directory(void)
{
	return g_getenv("TMPDIR") ?: access("/var/tmp", W_OK) ? "/tmp" : "/var/tmp";
}

static bool fail_to_spool(GError **error)
{
	int cause = errno;

	return unskew_fail(error, "cannot keep a copy of the trace in %s: %s; %s",
			   spool_directory(), g_strerror(cause),
			   cause == EMFILE || cause == ENOMEM ?
				   "raise the limit (ulimit)" :
				   "set TMPDIR to a directory with room");
}

static struct trace_stream *stream_for(struct trace_store *store, const struct record *record,
				       GError **error)
{
	g_autofree char *path = NULL;
	struct trace_stream *stream;

	for (guint i = 0; i < store->streams->len; i++) {
		stream = store->streams->pdata[i];
		if (stream->cpu == record->cpu &&
		    (record->cpu != NO_CPU || stream->tid == record->tid))
			return stream;
	}
	if (store->streams->len == MAX_STREAMS) {
		unskew_fail(error, "the capture has more than %d traces; record fewer threads",
			    MAX_STREAMS);
		return NULL;
	}
	path = g_build_filename(spool_directory(), "unskew-XXXXXX", NULL);
	stream = g_new(struct trace_stream, 1);
	*stream = (struct trace_stream){
		.cpu = record->cpu,
		.tid = record->tid,
		.fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600),
		.breaks = g_array_new(FALSE, FALSE, sizeof(u64)),
	};
	g_ptr_array_add(store->streams, stream);
	if (stream->fd >= 0 && !unlink(path))
		return stream;
	fail_to_spool(error);
	return NULL;
}

static bool append(struct trace_stream *stream, const struct trace_record *trace, bool padded,
		   GError **error)
{
	u64 overlap = stream->next_offset - trace->offset;

	/* perf pads each piece to eight bytes, and does not count that in the next offset. */
	if (padded && overlap <= MIN(MAX_PADDING, stream->size))
		stream->size -= overlap;
	else if (overlap && stream->size)
		g_array_append_val(stream->breaks, stream->size);
	for (u64 done = 0; done < trace->size;) {
		ssize_t written = pwrite(stream->fd, trace->data + done, trace->size - done,
					 (off_t)(stream->size + done));

		if (written < 0)
			return fail_to_spool(error);
		done += written;
	}
	stream->size += trace->size;
	stream->next_offset = trace->offset + trace->size;
	return true;
}

bool unskew_trace_store_fill(struct trace_store *store, struct reader *reader, GError **error)
{
	const struct record *record;

	*store = (struct trace_store){ .streams = g_ptr_array_new_with_free_func(free_stream) };
	while ((record = reader->next(reader, error))) {
		struct trace_stream *stream;

		store->first_time = store->first_time ?: record->time;
		if (record->type != RECORD_TRACE)
			continue;
		stream = stream_for(store, record, error);
		if (!stream || !append(stream, &record->trace, reader->info.from_perf, error))
			return false;
	}
	for (guint i = 0; i < store->streams->len && !*error; i++) {
		struct trace_stream *stream = store->streams->pdata[i];
		void *map = stream->size ? mmap(NULL, stream->size, PROT_READ, MAP_PRIVATE,
						stream->fd, 0) :
					   NULL;

		if (map == MAP_FAILED)
			return fail_to_spool(error);
		stream->data = map;
		store->size += stream->size;
	}
	return !*error;
}

void unskew_trace_stream_release(const struct trace_stream *stream, u64 size)
{
	madvise((void *)stream->data, size, MADV_DONTNEED);
}
