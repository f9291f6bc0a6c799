// SPDX-License-Identifier: GPL-2.0-or-later
#include <zstd.h>

#include "capture/usk_chunk.h"
#include "capture/usk_codec.h"

#define READ_STEP (1U << 20)

struct usk_reader {
	struct reader reader;
	struct usk_buffer input; /* read from the file, and from @input_at on not yet used */
	size_t input_at;
	bool failed; /* to read the file */
	bool ended;

	ZSTD_DCtx *decompressor;
	u8 *chunk;
	size_t chunk_capacity;
	struct cursor records; /* the rest of the chunk */
	bool last_chunk;
	u32 sequence; /* that the next chunk should have */
	bool has_info;

	u64 samples; /* given out or counted as lost */
	u64 kept; /* bytes of binaries, symbols and code given out */
	u64 unreported[NR_LOSS_KINDS];
	struct usk_codec codec;
	struct record record;
};

/* Returns the next @size bytes of the file without using them up, or NULL if it ends first. */
static const u8 *peek(struct usk_reader *usk, size_t size, GError **error)
{
	struct usk_buffer *input = &usk->input;

	if (input->size - usk->input_at < size && input->data) {
		input->size -= usk->input_at;
		memmove(input->data, input->data + usk->input_at, input->size);
		usk->input_at = 0;
	}
	/* In steps, so that memory follows what the file holds, not what it claims. */
	while (input->size - usk->input_at < size && !usk->failed) {
		size_t step = CLAMP(size - input->size, CAPTURE_PAGE_SIZE, READ_STEP);
		ssize_t got = unskew_reader_read(&usk->reader, usk_buffer_reserve(input, step),
						 step, error);

		usk->failed = got < 0;
		if (got <= 0)
			return NULL;
		input->size += got;
	}
	return usk->failed ? NULL : input->data + usk->input_at;
}

static bool header_is_sound(const struct usk_reader *usk, const struct usk_chunk *header)
{
	return !memcmp(header->mark, USK_CHUNK_MARK, sizeof(header->mark)) &&
	       header->header_crc == usk_header_crc(header) && header->sequence >= usk->sequence;
}

/* Moves on to the next sound header, and says whether it had to skip bytes. */
static bool find_header(struct usk_reader *usk, struct usk_chunk *header, bool *skipped,
			GError **error)
{
	const u8 *bytes;

	for (; (bytes = peek(usk, sizeof(*header), error)); usk->input_at++) {
		memcpy(header, bytes, sizeof(*header));
		if (header_is_sound(usk, header)) {
			usk->input_at += sizeof(*header);
			return true;
		}
		*skipped = true;
	}
	return false;
}

static bool take_sized(struct cursor *from, struct cursor *part)
{
	u64 size = cursor_varint(from);

	*part = (struct cursor){ cursor_take(from, size, 1), size, false };
	return part->at && !from->overrun;
}

static bool take_sides(struct usk_reader *usk)
{
	struct cursor *sides = usk->codec.side_in;

	for (int side = 0; side < NR_SIDES; side++)
		sides[side] = (struct cursor){ .left = cursor_varint(&usk->records) };
	for (int side = 0; side < NR_SIDES; side++)
		sides[side].at = cursor_take(&usk->records, sides[side].left, 1);
	return !usk->records.overrun;
}

/* Each chunk repeats the info, so that any one of them can be the first that is sound. */
static bool take_info(struct usk_reader *usk)
{
	if (!take_sized(&usk->records, &usk->codec.in))
		return false;
	if (usk->has_info)
		return true;
	unskew_info_clear(&usk->reader.info);
	unskew_info_init(&usk->reader.info);
	unskew_usk_code_info(&usk->codec, &usk->reader.info);
	usk->has_info = !usk->codec.in.overrun;
	return usk->has_info;
}

static bool unpack(struct usk_reader *usk, const struct usk_chunk *header, const u8 *stored)
{
	if (!header->size || ZSTD_getFrameContentSize(stored, header->stored_size) != header->size)
		return false;
	if (header->size > usk->chunk_capacity) {
		g_free(usk->chunk);
		usk->chunk = g_try_malloc(header->size);
		usk->chunk_capacity = usk->chunk ? header->size : 0;
	}
	if (ZSTD_decompressDCtx(usk->decompressor, usk->chunk, usk->chunk_capacity, stored,
				header->stored_size) != header->size)
		return false;
	usk->records = (struct cursor){ usk->chunk, header->size, false };
	unskew_usk_codec_restart(&usk->codec);
	return take_sides(usk) && take_info(usk);
}

static void note_damage(struct usk_reader *usk, u64 chunks)
{
	usk->records.left = 0;
	usk->unreported[LOSS_CHUNKS] += chunks;
	unskew_reader_warn(
		&usk->reader,
		"the capture is damaged: parts were skipped, and their samples are counted as lost");
}

/* A header tells what came before it, even if its own data is damaged. */
static void account_for_gap(struct usk_reader *usk, const struct usk_chunk *header)
{
	if (header->sequence > usk->sequence)
		note_damage(usk, header->sequence - usk->sequence);
	if (header->samples_before > usk->samples) {
		usk->unreported[LOSS_SAMPLES] += header->samples_before - usk->samples;
		usk->samples = header->samples_before;
	}
	usk->sequence = header->sequence + 1;
	usk->last_chunk = header->flags & USK_CHUNK_LAST;
}

static void note_end(struct usk_reader *usk, bool skipped)
{
	usk->ended = true;
	if (usk->failed || usk->last_chunk)
		return;
	if (skipped)
		note_damage(usk, 1);
	unskew_reader_warn(
		&usk->reader,
		"the capture is unfinished (the recorder was killed, the disk filled, or the file was cut): its last samples are missing");
}

/* Makes progress: to a chunk's records, past a damaged chunk, or to the end. */
static void load_chunk(struct usk_reader *usk, GError **error)
{
	struct usk_chunk header;
	bool skipped = false;
	const u8 *stored;

	if (usk->last_chunk || !find_header(usk, &header, &skipped, error)) {
		note_end(usk, skipped);
		return;
	}
	account_for_gap(usk, &header);
	if (header.size > USK_MAX_CHUNK || header.stored_size > ZSTD_compressBound(header.size)) {
		unskew_fail(
			error,
			"a chunk of the capture is past the format's limit of %u MiB; record it again",
			USK_MAX_CHUNK >> 20);
		usk->failed = true;
	}

	stored = peek(usk, header.stored_size, error);
	if (!stored) {
		usk->last_chunk = false;
		note_end(usk, false);
		return;
	}
	/* If bytes went missing, the next header lies within these: leave them to be searched. */
	if (crc32(0, stored, header.stored_size) != header.data_crc) {
		note_damage(usk, 1);
		return;
	}
	usk->input_at += header.stored_size;
	if (!unpack(usk, &header, stored))
		note_damage(usk, 1);
}

static bool report_loss(struct usk_reader *usk)
{
	for (enum loss_kind kind = 0; kind < NR_LOSS_KINDS; kind++) {
		if (!usk->unreported[kind])
			continue;
		usk->record = (struct record){
			.type = RECORD_LOSS,
			.cpu = NO_CPU,
			.time = usk->record.time,
			.loss = { kind, usk->unreported[kind] },
		};
		usk->unreported[kind] = 0;
		return true;
	}
	return false;
}

static bool decode_record(struct usk_reader *usk)
{
	struct record *record = &usk->record;
	u64 type = cursor_varint(&usk->records), time = record->time;

	*record = (struct record){ .type = MIN(type, NR_RECORD_TYPES) };
	if (take_sized(&usk->records, &usk->codec.in)) {
		unskew_usk_code_record(&usk->codec, record);
		if (type == RECORD_SAMPLE)
			code_require(&usk->codec,
				     record->sample.event < usk->reader.info.events->len);
		if (code_require(&usk->codec, record->time >= time)) {
			usk->samples += type == RECORD_SAMPLE;
			return type < NR_RECORD_TYPES;
		}
	}
	record->time = time;
	note_damage(usk, 1);
	return false;
}

static const struct record *within_limit(struct usk_reader *usk, GError **error)
{
	const struct record *record = &usk->record;

	if (record->type == RECORD_BINARY)
		usk->kept += record->binary.size;
	else if (record->type == RECORD_SYMBOLS)
		usk->kept += record->symbols.size;
	else if (record->type == RECORD_CODE)
		usk->kept += record->code.size;
	if (usk->kept <= USK_MAX_KEPT)
		return record;
	unskew_fail(error,
		    "the capture's binaries are past the format's limit of %u MiB; record it again",
		    USK_MAX_KEPT >> 20);
	usk->failed = true;
	return NULL;
}

static const struct record *next_record(struct reader *reader, GError **error)
{
	struct usk_reader *usk = (struct usk_reader *)reader;

	while (!usk->failed) {
		if (report_loss(usk) || (usk->records.left && decode_record(usk)))
			return within_limit(usk, error);
		if (usk->ended)
			break;
		if (!usk->records.left)
			load_chunk(usk, error);
	}
	return NULL;
}

static void release(struct reader *reader)
{
	struct usk_reader *usk = (struct usk_reader *)reader;

	unskew_usk_codec_clear(&usk->codec);
	ZSTD_freeDCtx(usk->decompressor);
	g_free(usk->input.data);
	g_free(usk->chunk);
}

static bool read_start(struct usk_reader *usk, GError **error)
{
	const u8 *bytes = peek(usk, sizeof(u32), error);
	u32 version = USK_VERSION;

	if (bytes) {
		memcpy(&version, bytes, sizeof(version));
		usk->input_at += sizeof(version);
	}
	if (version != USK_VERSION)
		return unskew_fail(
			error,
			"the capture has format version %u, and this unskew reads version %u; use a newer unskew",
			version, USK_VERSION);
	while (!usk->has_info && !usk->ended)
		load_chunk(usk, error);
	if (usk->failed)
		return false;
	return usk->has_info ||
	       unskew_fail(error,
			   "the capture is cut or damaged, and has no sound part; record it again");
}

struct reader *unskew_usk_open(int fd, GError **error)
{
	struct usk_reader *usk = unskew_reader_new(sizeof(*usk), fd);

	usk->reader.next = next_record;
	usk->reader.release = release;
	usk->decompressor = ZSTD_createDCtx();
	unskew_usk_codec_init(&usk->codec, false);
	if (!usk->decompressor)
		unskew_fail(error, "cannot start to decompress; free some memory");
	else if (read_start(usk, error))
		return &usk->reader;
	unskew_reader_close(&usk->reader);
	return NULL;
}
