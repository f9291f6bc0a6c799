// SPDX-License-Identifier: GPL-2.0-only
/* The input is a whole .usk, or else a chunk's contents, which get sound checksums here. */
#include <zstd.h>

#include "capture/usk/usk_chunk.h"
#include "decode.h"

static void append_as_chunk(int fd, const u8 *contents, size_t size)
{
	g_autofree u8 *stored = g_malloc(ZSTD_compressBound(size));
	struct usk_chunk header = { .flags = USK_CHUNK_LAST, .size = size };
	const u32 version = USK_VERSION;

	memcpy(header.mark, USK_CHUNK_MARK, sizeof(header.mark));
	header.stored_size =
		ZSTD_compress(stored, ZSTD_compressBound(size), contents, size, ZSTD_minCLevel());
	header.data_crc = crc32(0, stored, header.stored_size);
	header.header_crc = usk_header_crc(&header);
	append(fd, USK_MAGIC, CAPTURE_MAGIC_SIZE);
	append(fd, &version, sizeof(version));
	append(fd, &header, sizeof(header));
	append(fd, stored, header.stored_size);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	int fd = new_file();

	if (size >= CAPTURE_MAGIC_SIZE && !memcmp(data, USK_MAGIC, CAPTURE_MAGIC_SIZE))
		append(fd, data, size);
	else
		append_as_chunk(fd, data, size);
	decode(fd, (struct tracer_options){ 0 });
	return 0;
}
