// SPDX-License-Identifier: GPL-2.0-or-later
#include <zstd.h>

#include "capture/usk/usk_chunk.h"
#include "capture/usk/usk_codec.h"

#define READ_STEP (1U << 20)
/* What a decoder spends on a kernel symbol besides its text, and on a page that holds any code. */
#define SYMBOL_COST 128
#define CODE_PAGE_COST (2 * CAPTURE_PAGE_SIZE)
#define ORC_PIECE_COST 128

struct usk_reader {
	struct reader reader;
	struct usk_buffer input; /* read from the file, and from @input_at on not yet used */
	size_t input_at;
	bool failed;
	bool ended;

	ZSTD_DCtx *decompressor;
	struct usk_buffer chunk;
	struct cursor records; /* the rest of the chunk */
	bool last_chunk;
	u32 sequence; /* that the next chunk should have */
	bool has_info;

	u64 samples; /* given out or counted as lost */
	u64 kept; /* the cost of the binaries, symbols and code given out */
	GHashTable *code_pages;
	u64 unreported[NR_LOSS_KINDS];
	struct usk_codec codec;
	struct record record;
};

static void refuse(struct usk_reader *usk, u64 limit, const char *of, GError **error)
{
	unskew_fail(error,
		    "the capture is past the format's limit of %" PRIu64 " %s; record it again",
		    limit, of);
	usk->failed = true;
}

/* Chunks are large enough to meet a cap on memory, which must not abort or pass for damage. */
static bool resize(struct usk_reader *usk, struct usk_buffer *buffer, size_t capacity,
		   GError **error)
{
	u8 *data = g_try_realloc(buffer->data, capacity);

	if (!data) {
		usk->failed = true;
		return unskew_fail(
			error,
			"no memory for %zu MiB of the capture; free some, or raise the limit (ulimit)",
			capacity >> 20);
	}
	buffer->data = data;
	buffer->capacity = capacity;
	return true;
}

static void drop_used_input(struct usk_reader *usk)
{
	struct usk_buffer *input = &usk->input;

	input->size -= usk->input_at;
	if (usk->input_at)
		memmove(input->data, input->data + usk->input_at, input->size);
	usk->input_at = 0;
}

/* Returns the next @size bytes of the file without using them up, or NULL if it ends first. */
static const u8 *peek(struct usk_reader *usk, size_t size, GError **error)
{
	struct usk_buffer *input = &usk->input;

	if (input->size - usk->input_at < size)
		drop_used_input(usk);
	/* In steps, so that memory follows what the file holds, not what it claims. */
	while (input->size - usk->input_at < size && !usk->failed) {
		size_t step = CLAMP(size - input->size, CAPTURE_PAGE_SIZE, READ_STEP);
		ssize_t got;

		if (!resize(usk, input, input->size + step, error))
			return NULL;
		got = unskew_reader_read(&usk->reader, input->data + input->size, step, error);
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

static bool unpack(struct usk_reader *usk, const struct usk_chunk *header, const u8 *stored,
		   GError **error)
{
	if (!header->size || ZSTD_getFrameContentSize(stored, header->stored_size) != header->size)
		return false;
	if (header->size > usk->chunk.capacity && !resize(usk, &usk->chunk, header->size, error))
		return false;
	if (ZSTD_decompressDCtx(usk->decompressor, usk->chunk.data, header->size, stored,
				header->stored_size) != header->size)
		return false;
	usk->records = (struct cursor){ usk->chunk.data, header->size, false };
	unskew_usk_codec_restart(&usk->codec);
	return take_sides(usk) && take_info(usk);
}

static void note_damage(struct usk_reader *usk, u64 chunks)
{
	usk->records.left = 0;
	usk->unreported[LOSS_CHUNKS] += chunks;
	unskew_usk_codec_forget_code(&usk->codec);
	unskew_reader_warn(
		&usk->reader,
		"the capture is damaged: parts were skipped, and their samples are counted as lost");
}

/* For contents that make no sense, although their checksum is sound. */
static void reject_chunk(struct usk_reader *usk, GError **error)
{
	if (usk->codec.limit_of)
		refuse(usk, usk->codec.limit, usk->codec.limit_of, error);
	else if (!usk->failed)
		note_damage(usk, 1);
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
	if (header.size > USK_MAX_CHUNK || header.stored_size > ZSTD_compressBound(USK_MAX_CHUNK)) {
		refuse(usk, USK_MAX_CHUNK >> 20, "MiB in a chunk", error);
		return;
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
	if (!unpack(usk, &header, stored, error))
		reject_chunk(usk, error);
	/* The decoder is about to copy what a large chunk holds, and needs the room. */
	if (header.stored_size > READ_STEP && !usk->failed) {
		drop_used_input(usk);
		resize(usk, &usk->input, usk->input.size + 1, error);
	}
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
			.loss = { .kind = kind, .count = usk->unreported[kind] },
		};
		usk->unreported[kind] = 0;
		return true;
	}
	return false;
}

static bool decode_record(struct usk_reader *usk, GError **error)
{
	struct record *record = &usk->record;
	u64 type = cursor_varint(&usk->records), time = record->time;

	*record = (struct record){ .type = MIN(type, NR_RECORD_TYPES) };
	if (take_sized(&usk->records, &usk->codec.in)) {
		unskew_usk_code_record(&usk->codec, record);
		if (type == RECORD_MAPPING)
			unskew_reader_date(&usk->reader, 0, &record->mapping);
		if (type == RECORD_SAMPLE)
			code_require(&usk->codec,
				     record->sample.event < usk->reader.info.events->len);
		if (code_require(&usk->codec, record->time >= time)) {
			usk->samples += type == RECORD_SAMPLE;
			return type < NR_RECORD_TYPES;
		}
	}
	record->time = time;
	reject_chunk(usk, error);
	return false;
}

static u64 cost_of_symbols(const struct symbols_record *symbols)
{
	u64 lines = 1;

	for (u64 i = 0; i < symbols->size; i++)
		lines += symbols->text[i] == '\n' || symbols->text[i] == '\r';
	return 2 * symbols->size + SYMBOL_COST * lines;
}

static u64 cost_of_code(struct usk_reader *usk, const struct code_record *code)
{
	u64 start = code->address % CAPTURE_PAGE_SIZE, cost = 0;

	for (u64 at = 0; at < start + code->size; at += CAPTURE_PAGE_SIZE)
		if (g_hash_table_add(usk->code_pages,
				     GSIZE_TO_POINTER((code->address + at) / CAPTURE_PAGE_SIZE)))
			cost += CODE_PAGE_COST;
	return cost;
}

static const struct record *within_limit(struct usk_reader *usk, GError **error)
{
	const struct record *record = &usk->record;

	if (record->type == RECORD_BINARY)
		usk->kept += record->binary.size;
	else if (record->type == RECORD_SYMBOLS)
		usk->kept += cost_of_symbols(&record->symbols);
	else if (record->type == RECORD_CODE)
		usk->kept += cost_of_code(usk, &record->code);
	else if (record->type == RECORD_ORC)
		usk->kept += ORC_PIECE_COST + record->orc.nr * sizeof(struct orc_entry);
	if (usk->kept <= USK_MAX_KEPT)
		return record;
	refuse(usk, USK_MAX_KEPT >> 20, "MiB for binaries, kernel symbols and kernel code", error);
	return NULL;
}

static const struct record *next_record(struct reader *reader, GError **error)
{
	struct usk_reader *usk = (struct usk_reader *)reader;

	while (!usk->failed) {
		if (report_loss(usk) || (usk->records.left && decode_record(usk, error)))
			return within_limit(usk, error);
		if (usk->ended)
			break;
		if (!usk->records.left && !usk->failed)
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
	g_free(usk->chunk.data);
	g_hash_table_unref(usk->code_pages);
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
	while (!usk->has_info && !usk->ended && !usk->failed)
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
	usk->code_pages = g_hash_table_new(NULL, NULL);
	unskew_usk_codec_init(&usk->codec, false);
	if (!usk->decompressor)
		unskew_fail(error, "cannot start to decompress; free some memory");
	else if (read_start(usk, error))
		return &usk->reader;
	unskew_reader_close(&usk->reader);
	return NULL;
}
