// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/mman.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "capture/perf/perf_input.h"

#define BUFFER_SIZE (256U << 10)
#define MAX_PAYLOAD (256U << 20)
#define MAX_WINDOW_LOG 27 /* that of perf record -z 22 */
/* Mapped pages count as our memory, so those that have been used are given back. */
#define STILL_IN_USE (3 * PERF_INPUT_BATCH)

struct window {
	u8 *data;
	size_t start;
	size_t end;
	size_t capacity;
};

struct perf_input {
	struct reader *reader;
	u64 end;
	/* A regular file is mapped, so that the unused bulk of each stack is never touched. */
	bool mapped;
	size_t released;
	struct window file;
	struct window unpacked;
	struct window aligned;
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer packed;
	bool ended;
};

static size_t available(const struct window *window)
{
	return window->end - window->start;
}

static void make_room(struct window *window, size_t size)
{
	if (window->start)
		memmove(window->data, window->data + window->start, available(window));
	window->end -= window->start;
	window->start = 0;
	if (size > window->capacity) {
		window->capacity = MAX(size, BUFFER_SIZE);
		window->data = g_realloc(window->data, window->capacity);
	}
}

struct perf_input *unskew_perf_input_new(struct reader *reader, u64 end)
{
	struct perf_input *input = g_new0(struct perf_input, 1);
	u64 size = end ? MIN(end, reader->size) : reader->size;
	void *map = MAP_FAILED;

	input->reader = reader;
	input->end = end ?: UINT64_MAX;
	if (size > reader->position)
		map = mmap(NULL, size, PROT_READ, MAP_PRIVATE, reader->fd, 0);
	if (map != MAP_FAILED) {
		input->mapped = true;
		input->file = (struct window){ map, reader->position, size, size };
	}
	return input;
}

void unskew_perf_input_free(struct perf_input *input)
{
	if (!input)
		return;
	if (input->mapped)
		munmap(input->file.data, input->file.capacity);
	else
		g_free(input->file.data);
	g_free(input->unpacked.data);
	g_free(input->aligned.data);
	ZSTD_freeDCtx(input->zstd);
	g_free(input);
}

bool unskew_perf_input_is_mapped(const struct perf_input *input)
{
	return input->mapped;
}

static bool fill_from_file(struct perf_input *input, size_t size, GError **error)
{
	struct window *file = &input->file;
	struct reader *reader = input->reader;
	ssize_t got;

	if (available(file) >= size || input->mapped)
		return available(file) >= size;
	make_room(file, size);
	got = unskew_reader_read(reader, file->data + file->end,
				 MIN(file->capacity - file->end, input->end - reader->position),
				 error);
	file->end += MAX(got, 0);
	return available(file) >= size;
}

static bool give_up(struct perf_input *input, const char *what)
{
	unskew_reader_warn(input->reader,
			   "the file has %s near byte %" PRIu64 "; what follows it is lost", what,
			   input->reader->position);
	input->ended = true;
	return false;
}

/* One zstd stream runs through all compressed records, and a record may straddle two of them. */
static bool fill_from_packed(struct perf_input *input, size_t size, GError **error)
{
	struct window *window = &input->unpacked;

	while (available(window) < size) {
		size_t consumed = input->packed.pos, status;
		ZSTD_outBuffer out;

		make_room(window, BUFFER_SIZE);
		out = (ZSTD_outBuffer){ window->data, window->capacity, window->end };
		status = ZSTD_decompressStream(input->zstd, &out, &input->packed);
		if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge) {
			input->ended = true;
			return unskew_fail(
				error,
				"the file's compression window is past the limit of %u MiB; record it again with a lower -z",
				1U << (MAX_WINDOW_LOG - 20));
		}
		if (ZSTD_isError(status))
			return give_up(input, "damaged compressed data");
		if (out.pos == window->end && consumed == input->packed.pos)
			return false;
		window->end = out.pos;
	}
	return true;
}

static struct perf_event_header peek_header(const struct window *window)
{
	struct perf_event_header header;

	memcpy(&header, window->data + window->start, sizeof(header));
	return header;
}

static void take(struct perf_input *input, struct window *window, size_t size,
		 struct raw_record *raw)
{
	const u8 *start = window->data + window->start;

	window->start += size;
	*raw = (struct raw_record){ .size = size,
				    .place = input->mapped && window == &input->file ?
						     RAW_IN_FILE :
						     RAW_IN_BUFFER };
	/* Compressed records have odd sizes, which put all that follows them out of alignment. */
	if ((uintptr_t)start % sizeof(u64)) {
		make_room(&input->aligned, size);
		start = memcpy(input->aligned.data, start, size);
		raw->place = RAW_IN_BUFFER;
	}
	raw->header = (const void *)start;
}

static bool next_unpacked(struct perf_input *input, struct raw_record *raw, GError **error)
{
	struct perf_event_header header;

	if (!input->packed.src || !fill_from_packed(input, sizeof(header), error))
		return false;
	header = peek_header(&input->unpacked);
	if (header.size < sizeof(header))
		return give_up(input, "a damaged record");
	if (!fill_from_packed(input, header.size, error))
		return false;
	take(input, &input->unpacked, header.size, raw);
	return true;
}

static u64 payload_size(const struct window *window, struct perf_event_header header)
{
	struct cursor in = { window->data + window->start, header.size, false };

	cursor_take(&in, 1, sizeof(header));
	if (header.type == TOOL_RECORD_AUXTRACE)
		return cursor_u64(&in);
	return header.type == TOOL_RECORD_TRACING_DATA ? cursor_u32(&in) : 0;
}

static bool end_of_file(struct perf_input *input)
{
	bool short_of_end = input->end != UINT64_MAX && input->reader->size < input->end;

	if (available(&input->file) || available(&input->unpacked) || short_of_end)
		return give_up(input, "been cut short");
	input->ended = true;
	return false;
}

static bool next_in_file(struct perf_input *input, struct raw_record *raw, GError **error)
{
	struct window *file = &input->file;
	struct perf_event_header header;
	u64 payload;

	if (!fill_from_file(input, sizeof(header), error))
		return end_of_file(input);
	header = peek_header(file);
	if (header.size < sizeof(header))
		return give_up(input, "a damaged record");
	if (!fill_from_file(input, header.size, error))
		return end_of_file(input);
	payload = payload_size(file, header);
	if (input->mapped && payload > available(file))
		return end_of_file(input);
	if (payload > MAX_PAYLOAD)
		return unskew_fail(
			error,
			"a record of the file is past the limit of %u MiB; record it again with smaller buffers (-m)",
			MAX_PAYLOAD >> 20);
	if (!fill_from_file(input, header.size + payload, error))
		return end_of_file(input);
	take(input, file, header.size + payload, raw);
	if (!input->mapped)
		return true;
	input->reader->position = file->start;
	/* Samples come in runs of one size. */
	if (available(file) > PERF_INPUT_PREFETCH * raw->size)
		prefetch(file->data + file->start + PERF_INPUT_PREFETCH * raw->size);
	if (file->start - input->released > STILL_IN_USE + PERF_INPUT_BATCH) {
		input->released = file->start - STILL_IN_USE;
		madvise(file->data, input->released, MADV_DONTNEED);
	}
	return true;
}

static bool start_unpacking(struct perf_input *input, const struct raw_record *raw)
{
	struct cursor in = perf_record_body(raw->header);
	u32 type = raw->header->type;
	/* Not raw's copy, if it is one: the records that come out of it may need that buffer. */
	const u8 *end = input->file.data + input->file.start;
	u64 size;

	if (type != TOOL_RECORD_COMPRESSED && type != TOOL_RECORD_COMPRESSED2)
		return false;
	size = type == TOOL_RECORD_COMPRESSED2 ? cursor_u64(&in) : in.left;
	if (!input->zstd) {
		input->zstd = ZSTD_createDCtx();
		ZSTD_DCtx_setParameter(input->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
	}
	input->packed = (ZSTD_inBuffer){ end - in.left, MIN(size, in.left), 0 };
	return true;
}

bool unskew_perf_input_next(struct perf_input *input, struct raw_record *raw, GError **error)
{
	while (!input->ended) {
		if (next_unpacked(input, raw, error))
			return true;
		input->packed.src = NULL;
		if (input->ended || !next_in_file(input, raw, error))
			break;
		if (!start_unpacking(input, raw))
			return true;
	}
	return false;
}
