// SPDX-License-Identifier: GPL-2.0-only
/* The .usk format: seeded round trips, and files that are cut, damaged or too new. */
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "capture/usk/usk_chunk.h"
#include "capture/usk/usk_codec.h"
#include "usk_records.h"

#include <kselftest_harness.h>

#define FIRST_CHUNK (CAPTURE_MAGIC_SIZE + sizeof(u32))

struct plan {
	u32 seed;
	u32 max_stack;
	u32 nr_records;
	u32 per_chunk;
};

static struct usk_writer *new_writer(int fd)
{
	struct event_info event = { g_strdup("cycles:upp"), .precise = 2, .period = 11 };
	struct usk_writer *writer;
	struct capture_info info;

	unskew_info_init(&info);
	g_array_append_val(info.events, event);
	info.label = g_strdup("a label");
	info.trace.time_zero = -5;
	writer = unskew_usk_create(fd, &info, NULL);
	unskew_info_clear(&info);
	return writer;
}

static GByteArray *write_file(const struct plan *plan)
{
	struct source source = new_source(plan->seed, plan->max_stack);
	GByteArray *file = g_byte_array_new();
	int fd = memfd_create("usk", 0);
	struct usk_writer *writer = new_writer(fd);
	struct record record;

	for (u32 i = 1; i <= plan->nr_records; i++) {
		make_record(&source, &record);
		g_assert_true(unskew_usk_write(writer, &record, NULL));
		g_assert_true(i % plan->per_chunk || unskew_usk_flush(writer, NULL));
	}
	g_assert_true(unskew_usk_finish(writer, NULL));
	g_byte_array_set_size(file, unskew_usk_size(writer));
	g_assert_true(pread(fd, file->data, file->len, 0) == file->len);
	unskew_usk_free(writer);
	free_source(&source);
	close(fd);
	return file;
}

static struct reader *open_bytes(const u8 *bytes, size_t size, GError **error)
{
	int fd = memfd_create("usk", 0);

	g_assert_true(write(fd, bytes, size) == size);
	lseek(fd, CAPTURE_MAGIC_SIZE, SEEK_SET);
	return unskew_usk_open(fd, error);
}

struct outcome {
	bool opened;
	u32 right; /* records that equal the plan's, in its order */
	u32 wrong;
	u32 skipped; /* of the plan's records, before the last right one */
	u64 samples;
	u64 losses[NR_LOSS_KINDS];
	u32 warnings;
};

/* After damage a sample may lack lines of its code, but those that it has must be its own. */
static void excuse_lost_code(struct record *expected, const struct record *record)
{
	const struct code_copy *all = &expected->sample.code, *some = &record->sample.code;
	u32 found = 0;

	if (expected->type != RECORD_SAMPLE || record->type != RECORD_SAMPLE)
		return;
	for (u32 i = 0; i < all->nr && found < some->nr; i++)
		found += !memcmp(&all->lines[i], &some->lines[found], sizeof(*all->lines));
	if (found == some->nr)
		expected->sample.code = *some;
}

static struct outcome read_bytes(const struct plan *plan, const u8 *bytes, size_t size)
{
	struct source source = new_source(plan->seed, plan->max_stack);
	struct reader *reader = open_bytes(bytes, size, NULL);
	struct outcome outcome = { .opened = reader };
	const struct record *record;
	struct record expected;

	while (reader && (record = reader->next(reader, NULL))) {
		bool same = false;

		if (record->type == RECORD_LOSS &&
		    (record->loss.kind == LOSS_SAMPLES || record->loss.kind == LOSS_CHUNKS)) {
			outcome.losses[record->loss.kind] += record->loss.count;
			continue;
		}
		outcome.samples += record->type == RECORD_SAMPLE;
		while (!same && outcome.right + outcome.skipped < plan->nr_records) {
			make_record(&source, &expected);
			if (outcome.losses[LOSS_CHUNKS])
				excuse_lost_code(&expected, record);
			same = same_record(&expected, record);
			outcome.right += same;
			outcome.skipped += !same;
		}
		outcome.wrong += !same;
	}
	outcome.warnings = reader ? reader->warnings->len : 0;
	unskew_reader_close(reader);
	free_source(&source);
	return outcome;
}

static struct usk_chunk header_at(const GByteArray *file, size_t offset)
{
	struct usk_chunk header;

	memcpy(&header, file->data + offset, sizeof(header));
	return header;
}

static size_t chunk_end(const GByteArray *file, size_t offset)
{
	return offset + sizeof(struct usk_chunk) + header_at(file, offset).stored_size;
}

static const struct plan small = { 1, 64, 24, 6 };

TEST(records_come_back_as_they_were_written)
{
	for (u32 seed = 0; seed < 30; seed++) {
		struct plan plan = { seed, seed % 10 ? 1U << (seed % 15) : MAX_STACK_COPY, 600,
				     1 + seed * seed };
		g_autoptr(GByteArray) file = write_file(&plan);
		struct outcome outcome = read_bytes(&plan, file->data, file->len);

		ASSERT_EQ(plan.nr_records, outcome.right);
		ASSERT_EQ(0, outcome.wrong + outcome.warnings + outcome.losses[LOSS_SAMPLES]);
	}
}

TEST(the_info_comes_back_from_an_empty_capture)
{
	g_autoptr(GByteArray) file = write_file(&(struct plan){});
	struct reader *reader = open_bytes(file->data, file->len, NULL);

	ASSERT_NE(NULL, reader);
	ASSERT_EQ(1, reader->info.events->len);
	EXPECT_STREQ("cycles:upp", info_event(&reader->info, 0)->name);
	EXPECT_EQ(11, info_event(&reader->info, 0)->period);
	EXPECT_STREQ("a label", reader->info.label);
	EXPECT_EQ(NULL, reader->info.arch);
	EXPECT_EQ((u64)-5, reader->info.trace.time_zero);
	EXPECT_EQ(NULL, reader->next(reader, NULL));
	EXPECT_EQ(0, reader->warnings->len);
	unskew_reader_close(reader);
}

TEST(a_cut_at_any_byte_keeps_every_whole_chunk)
{
	g_autoptr(GByteArray) file = write_file(&small);
	size_t next_end = chunk_end(file, FIRST_CHUNK);
	u32 whole = 0;

	for (size_t size = CAPTURE_MAGIC_SIZE; size < file->len; size++) {
		struct outcome outcome = read_bytes(&small, file->data, size);

		if (size == next_end) {
			whole++;
			next_end = chunk_end(file, next_end);
		}
		ASSERT_EQ(whole > 0, outcome.opened);
		ASSERT_EQ(whole ? (whole - 1) * small.per_chunk : 0, outcome.right);
		ASSERT_EQ(0, outcome.wrong + outcome.skipped);
		ASSERT_EQ(outcome.opened, outcome.warnings);
	}
}

TEST(damage_at_any_byte_costs_one_chunk_and_is_counted)
{
	g_autoptr(GByteArray) file = write_file(&small);
	u64 samples = read_bytes(&small, file->data, file->len).samples;

	for (size_t at = FIRST_CHUNK; at < file->len; at++) {
		struct outcome outcome;

		file->data[at] ^= 1 << at % 8;
		outcome = read_bytes(&small, file->data, file->len);
		file->data[at] ^= 1 << at % 8;
		ASSERT_EQ(0, outcome.wrong);
		ASSERT_GE(outcome.right, small.nr_records - small.per_chunk);
		ASSERT_EQ(1, outcome.losses[LOSS_CHUNKS]);
		ASSERT_EQ(samples, outcome.samples + outcome.losses[LOSS_SAMPLES]);
		ASSERT_GT(outcome.warnings, 0);
	}
}

TEST(missing_bytes_cost_only_their_chunk)
{
	const struct plan plan = { 1, 64, 48, 12 };
	g_autoptr(GByteArray) file = write_file(&plan);
	size_t third = chunk_end(file, chunk_end(file, FIRST_CHUNK));
	struct outcome outcome;

	g_byte_array_remove_range(file, third - 50, 40);
	outcome = read_bytes(&plan, file->data, file->len);
	EXPECT_EQ(plan.nr_records - plan.per_chunk, outcome.right);
	EXPECT_EQ(1, outcome.losses[LOSS_CHUNKS]);
}

static void append_chunk(GByteArray *file, struct usk_chunk header, const u8 *contents, size_t size)
{
	g_autofree u8 *stored = g_malloc(ZSTD_compressBound(size));

	header.stored_size = ZSTD_compress(stored, ZSTD_compressBound(size), contents, size, 1);
	header.data_crc = crc32(0, stored, header.stored_size);
	header.header_crc = usk_header_crc(&header);
	g_byte_array_append(file, (u8 *)&header, sizeof(header));
	g_byte_array_append(file, stored, header.stored_size);
}

/* Leaves the file with its first chunk only, and returns the contents of the second. */
static u8 *take_second_chunk(GByteArray *file, struct usk_chunk *header)
{
	size_t offset = chunk_end(file, FIRST_CHUNK);
	u8 *contents;

	*header = header_at(file, offset);
	header->flags = USK_CHUNK_LAST;
	contents = g_malloc(header->size + 64);
	ZSTD_decompress(contents, header->size, file->data + offset + sizeof(*header),
			header->stored_size);
	g_byte_array_set_size(file, offset);
	return contents;
}

TEST(a_record_of_a_later_type_is_skipped)
{
	const u8 later[] = { 99, 5, 0, 0, 0, 'h', 'i' }, elapsed = 0;
	g_autoptr(GByteArray) file = write_file(&small);
	struct usk_chunk header;
	g_autofree u8 *old = take_second_chunk(file, &header);
	struct cursor in = { old, header.size };
	struct usk_buffer out = {};
	struct outcome outcome;
	u64 sides = 0, before;
	g_autofree u8 *contents = NULL;

	/* It goes first, so its time is the first of the clocks. */
	for (int side = 0; side < NR_SIDES; side++) {
		u64 size = cursor_varint(&in);

		usk_buffer_add_number(&out, size + (side == SIDE_CLOCKS));
		sides += size;
	}
	before = sides + 1 + in.at[sides];
	usk_buffer_add(&out, &elapsed, 1);
	usk_buffer_add(&out, in.at, before);
	usk_buffer_add(&out, later, sizeof(later));
	usk_buffer_add(&out, in.at + before, in.left - before);
	contents = out.data;
	header.size = out.size;
	append_chunk(file, header, contents, header.size);
	outcome = read_bytes(&small, file->data, file->len);
	EXPECT_EQ(small.per_chunk, outcome.right);
	EXPECT_EQ(0, outcome.wrong + outcome.warnings);
}

TEST(nonsense_behind_sound_checksums_stays_in_bounds)
{
	struct source source = new_source(5, 0);
	const struct plan plan = { 2, 512, 40, 40 };
	g_autoptr(GByteArray) file = write_file(&plan);
	struct usk_chunk header;
	g_autofree u8 *contents = take_second_chunk(file, &header);
	u32 start = file->len, refused = 0;

	for (int round = 0; round < 3000; round++) {
		u8 *byte = &contents[below(&source, header.size)], was = *byte;
		const struct record *record;
		struct reader *reader;

		*byte = below(&source, 256);
		g_byte_array_set_size(file, start);
		append_chunk(file, header, contents, header.size);
		*byte = was;
		reader = open_bytes(file->data, file->len, NULL);
		for (u64 time = 0; (record = reader->next(reader, NULL)); time = record->time) {
			ASSERT_GE(record->time, time);
			ASSERT_LT(record->type, NR_RECORD_TYPES);
			ASSERT_TRUE(record->type != RECORD_SAMPLE ||
				    (!record->sample.event &&
				     record->sample.user_stack.size <= MAX_STACK_COPY));
		}
		refused += reader->warnings->len > 0;
		unskew_reader_close(reader);
	}
	EXPECT_GT(refused, 300);
	free_source(&source);
}

TEST(a_newer_version_is_refused_by_name)
{
	g_autoptr(GByteArray) file = write_file(&small);
	g_autoptr(GError) error = NULL;

	file->data[CAPTURE_MAGIC_SIZE] = 2;
	ASSERT_EQ(NULL, open_bytes(file->data, file->len, &error));
	EXPECT_NE(NULL, strstr(error->message, "format version 2"));
}

TEST(an_unchanged_stack_costs_almost_nothing)
{
	struct source source = new_source(6, 0);
	struct usk_writer *writer = new_writer(memfd_create("usk", 0));
	struct record record = { .sample.user_stack = { 0x7000, 64U << 10, true, source.memory } };

	for (u32 i = 0; i < record.sample.user_stack.size; i++)
		source.memory[i] = below(&source, 256);
	for (record.time = 1; record.time <= 1000; record.time++) {
		source.memory[below(&source, 4096)]++;
		ASSERT_TRUE(unskew_usk_write(writer, &record, NULL));
	}
	ASSERT_TRUE(unskew_usk_finish(writer, NULL));
	EXPECT_LT(unskew_usk_size(writer), (64U << 10) + 1000 * 16);

	record.time = 0;
	EXPECT_FALSE(unskew_usk_write(writer, &record, NULL));
	unskew_usk_free(writer);
	free_source(&source);
}

/* Every word differs from all before it, so the dictionary wraps; then old and new ones recur. */
TEST(words_come_back_from_a_full_dictionary)
{
	const u32 words = MAX_STACK_COPY / sizeof(u64);
	g_autofree u64 *memory = g_new(u64, 2 * words);
	struct record record = { .sample.user_stack = { 0x7000, MAX_STACK_COPY } };
	int fd = memfd_create("usk", 0);
	struct usk_writer *writer = new_writer(fd);
	struct reader *reader;

	for (u64 i = 0; i < words; i++)
		memory[i] = memory[2 * words - 1 - i] = i % 2 ? i << 20 : i * 0x9e3779b97f4a7c15;
	for (int half = 0; half < 2; half++) {
		record.sample.user_stack.data = (u8 *)(memory + half * words);
		ASSERT_TRUE(unskew_usk_write(writer, &record, NULL));
	}
	ASSERT_TRUE(unskew_usk_finish(writer, NULL));
	unskew_usk_free(writer);

	lseek(fd, CAPTURE_MAGIC_SIZE, SEEK_SET);
	reader = unskew_usk_open(fd, NULL);
	for (int half = 0; half < 2; half++) {
		const struct record *read = reader->next(reader, NULL);

		ASSERT_TRUE(read && read->type == RECORD_SAMPLE);
		EXPECT_EQ(0, memcmp(read->sample.user_stack.data, memory + half * words,
				    MAX_STACK_COPY));
	}
	unskew_reader_close(reader);
}

TEST_HARNESS_MAIN
