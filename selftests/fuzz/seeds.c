// SPDX-License-Identifier: GPL-2.0-only
/* Takes the kept capture apart into the first inputs of usk/ and pt/, in the current directory. */
#include <zstd.h>

#include "capture/usk/usk_chunk.h"

static void save(const char *target, size_t number, const void *bytes, size_t size)
{
	g_autofree char *path = g_strdup_printf("%s/seed-%zu", target, number);

	g_assert_true(g_file_set_contents(path, bytes, size, NULL));
}

static void save_chunks(void)
{
	g_autofree char *file = NULL;
	struct usk_chunk header;
	gsize size;

	g_assert_true(g_file_get_contents(KEPT_CAPTURE, &file, &size, NULL));
	save("usk", 0, file, size);
	for (size_t at = CAPTURE_MAGIC_SIZE + sizeof(u32); at < size; at += header.stored_size) {
		g_autofree u8 *contents = NULL;

		memcpy(&header, file + at, sizeof(header));
		at += sizeof(header);
		contents = g_malloc(header.size);
		g_assert_true(ZSTD_decompress(contents, header.size, file + at,
					      header.stored_size) == header.size);
		save("usk", at, contents, header.size);
	}
}

static void save_traces(void)
{
	struct reader *reader = unskew_reader_open(KEPT_CAPTURE, NULL);
	const struct record *record;

	while ((record = reader->next(reader, NULL))) {
		if (record->type == RECORD_TRACE)
			save("pt", record->trace.offset, record->trace.data, record->trace.size);
	}
	unskew_reader_close(reader);
}

int main(void)
{
	save_chunks();
	save_traces();
	return 0;
}
