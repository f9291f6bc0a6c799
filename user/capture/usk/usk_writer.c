// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <unistd.h>
#include <zstd.h>

#include "capture/usk/usk_chunk.h"
#include "capture/usk/usk_codec.h"

#define FULL_CHUNK (4U << 20)
/* So that a damaged chunk does not cost the samples their code for good. */
#define CHUNKS_SHARING_CODE 64
#define USUAL_LEVEL 3
#define LIGHT_LEVEL (-1000)

struct usk_writer {
	int fd;
	struct usk_codec codec;
	struct usk_buffer chunk; /* before compression */
	struct usk_buffer stored;
	size_t info_size; /* what each chunk starts with */
	ZSTD_CCtx *compressor;
	int level;
	u32 sequence;
	u64 samples;
	u64 samples_before;
	u64 time;
	u64 file_size;
};

static bool write_all(struct usk_writer *writer, const void *bytes, size_t size, GError **error)
{
	while (size) {
		ssize_t done = write(writer->fd, bytes, size);

		if (done < 0 && errno == EINTR)
			continue;
		if (done < 0)
			return unskew_fail(
				error,
				"cannot write the capture: %s; what was written still decodes; make room, or choose another place with -o",
				g_strerror(errno));
		bytes = (const u8 *)bytes + done;
		size -= done;
		writer->file_size += done;
	}
	return true;
}

static size_t contents_size(const struct usk_writer *writer)
{
	size_t size = writer->chunk.size;

	for (int side = 0; side < NR_SIDES; side++)
		size += writer->codec.side_out[side].size;
	return size;
}

/* Compresses a part as blocks of its own, so that it gets its own statistics. */
static size_t compress_part(struct usk_writer *writer, ZSTD_outBuffer *out,
			    const struct usk_buffer *part, ZSTD_EndDirective end)
{
	ZSTD_inBuffer in = { part->data, part->size, 0 };

	return ZSTD_compressStream2(writer->compressor, out, &in, end);
}

static bool write_chunk(struct usk_writer *writer, u32 flags, GError **error)
{
	struct usk_buffer *sides = writer->codec.side_out, *sizes = &writer->codec.out;
	ZSTD_outBuffer out = {};
	struct usk_chunk *chunk;
	size_t total, size;

	for (int side = 0; side < NR_SIDES; side++)
		usk_buffer_add_number(sizes, sides[side].size);
	total = sizes->size + contents_size(writer);
	out.size = ZSTD_compressBound(total);
	chunk = usk_buffer_reserve(&writer->stored, sizeof(*chunk) + out.size);
	out.dst = chunk + 1;

	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, writer->level);
	ZSTD_CCtx_setPledgedSrcSize(writer->compressor, total);
	size = compress_part(writer, &out, sizes, ZSTD_e_continue);
	sizes->size = 0;
	for (int side = 0; side < NR_SIDES && !size; side++) {
		size = compress_part(writer, &out, &sides[side], ZSTD_e_flush);
		sides[side].size = 0;
	}
	size = size ?: compress_part(writer, &out, &writer->chunk, ZSTD_e_end);
	if (size)
		return unskew_fail(error, "cannot compress the capture: %s; free some memory",
				   ZSTD_getErrorName(size));
	size = out.pos;
	*chunk = (struct usk_chunk){
		.samples_before = writer->samples_before,
		.sequence = writer->sequence++,
		.flags = flags,
		.stored_size = size,
		.size = total,
		.data_crc = crc32(0, (const u8 *)(chunk + 1), size),
	};
	memcpy(chunk->mark, USK_CHUNK_MARK, sizeof(chunk->mark));
	chunk->header_crc = usk_header_crc(chunk);

	writer->samples_before = writer->samples;
	writer->chunk.size = writer->info_size;
	unskew_usk_codec_restart(&writer->codec);
	if (!(writer->sequence % CHUNKS_SHARING_CODE))
		unskew_usk_codec_forget_code(&writer->codec);
	return write_all(writer, chunk, sizeof(*chunk) + size, error);
}

/* Moves what the codec wrote into the chunk, behind its size. */
static bool add_coded(struct usk_writer *writer, GError **error)
{
	struct usk_buffer *coded = &writer->codec.out;

	if (writer->codec.limit_of)
		return unskew_fail(error, "a record is past the format's limit of %" PRIu64 " %s",
				   writer->codec.limit, writer->codec.limit_of);
	if (writer->codec.in.overrun)
		return unskew_fail(error, "a record has a field that the format cannot hold");
	usk_buffer_add_number(&writer->chunk, coded->size);
	usk_buffer_add(&writer->chunk, coded->data, coded->size);
	coded->size = 0;
	return true;
}

static bool begin_file(struct usk_writer *writer, const struct capture_info *info, GError **error)
{
	struct capture_info copy = *info;
	const u32 version = USK_VERSION;

	unskew_usk_code_info(&writer->codec, &copy);
	if (!add_coded(writer, error))
		return false;
	writer->info_size = writer->chunk.size;
	return write_all(writer, USK_MAGIC, CAPTURE_MAGIC_SIZE, error) &&
	       write_all(writer, &version, sizeof(version), error) && write_chunk(writer, 0, error);
}

struct usk_writer *unskew_usk_create(int fd, const struct capture_info *info, GError **error)
{
	struct usk_writer *writer = g_new0(struct usk_writer, 1);

	writer->fd = fd;
	writer->level = USUAL_LEVEL;
	writer->compressor = ZSTD_createCCtx();
	unskew_usk_codec_init(&writer->codec, true);
	if (!writer->compressor)
		unskew_fail(error, "cannot start to compress; free some memory");
	else if (begin_file(writer, info, error))
		return writer;
	unskew_usk_free(writer);
	return NULL;
}

void unskew_usk_compress_lightly(struct usk_writer *writer)
{
	writer->level = LIGHT_LEVEL;
}

static bool chunk_is_full(const struct usk_writer *writer)
{
	const struct usk_history *history = &writer->codec.history;

	return contents_size(writer) >= FULL_CHUNK ||
	       history->window_bytes >= USK_MAX_WINDOW_BYTES / 2 ||
	       g_hash_table_size(history->threads) == USK_MAX_THREADS;
}

bool unskew_usk_write(struct usk_writer *writer, const struct record *record, GError **error)
{
	struct record copy = *record;

	if (record->time < writer->time)
		return unskew_fail(error, "a record is out of time order");
	writer->time = record->time;
	writer->samples += record->type == RECORD_SAMPLE;
	usk_buffer_add_number(&writer->chunk, record->type);
	unskew_usk_code_record(&writer->codec, &copy);
	return add_coded(writer, error) &&
	       (!chunk_is_full(writer) || write_chunk(writer, 0, error));
}

bool unskew_usk_flush(struct usk_writer *writer, GError **error)
{
	return writer->chunk.size == writer->info_size || write_chunk(writer, 0, error);
}

bool unskew_usk_finish(struct usk_writer *writer, GError **error)
{
	/* An empty last chunk tells how many samples there were, whichever other one is damaged. */
	return unskew_usk_flush(writer, error) && write_chunk(writer, USK_CHUNK_LAST, error);
}

u64 unskew_usk_size(const struct usk_writer *writer)
{
	return writer->file_size;
}

void unskew_usk_free(struct usk_writer *writer)
{
	if (!writer)
		return;
	unskew_usk_codec_clear(&writer->codec);
	ZSTD_freeCCtx(writer->compressor);
	g_free(writer->chunk.data);
	g_free(writer->stored.data);
	g_free(writer);
}
