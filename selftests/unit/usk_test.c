// SPDX-License-Identifier: GPL-2.0-only
/* The .usk format: seeded round trips, and files that are cut, damaged or too new. */
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "capture/usk_chunk.h"
#include "capture/usk_codec.h"

#include <kselftest_harness.h>

#define FIRST_CHUNK (CAPTURE_MAGIC_SIZE + sizeof(u32))
#define NR_THREADS 3

/* Makes the same records whenever it has the same seed. */
struct source {
	GRand *random;
	u64 time;
	u32 max_stack;
	u8 *memory; /* all threads' stacks show parts of this */
	struct regs regs;
	struct chain_link links[40];
	struct branch branches[32];
};

static u32 below(struct source *source, u32 limit)
{
	return g_rand_int(source->random) % limit;
}

/* Of any magnitude, the extremes included. */
static u64 any(struct source *source)
{
	u64 bits = (u64)g_rand_int(source->random) << 32 | g_rand_int(source->random);

	bits = bits >> below(source, 64) >> 1;
	return below(source, 4) ? bits : ~bits;
}

static struct source new_source(u32 seed, u32 max_stack)
{
	return (struct source){ g_rand_new_with_seed(seed), 0, max_stack,
				g_malloc0((64U << 10) + max_stack) };
}

static void free_source(struct source *source)
{
	g_rand_free(source->random);
	g_free(source->memory);
}

static void make_regs(struct source *source, struct regs *regs)
{
	u32 valid = below(source, 3) ? BIT(NR_REGS) - 1 : below(source, BIT(NR_REGS));

	source->regs.value[below(source, NR_REGS)] = any(source);
	for (int reg = 0; reg < NR_REGS; reg++) {
		if (valid & BIT(reg))
			regs_set(regs, reg, source->regs.value[reg]);
	}
}

static void make_stack(struct source *source, struct stack_copy *copy)
{
	u32 start = below(source, 5) ? 8 * below(source, 64) : below(source, 64U << 10);
	u32 size = below(source, 20) ? 1 + below(source, source->max_stack) : source->max_stack;

	for (u32 changes = below(source, 20); changes; changes--)
		source->memory[start + below(source, size)] = below(source, 256);
	copy->base = (below(source, 20) ? 0x7ffc00000000 : any(source)) + start;
	copy->size = size;
	copy->data = source->memory + start;
	copy->reaches_top = below(source, 2);
	if (!below(source, 10))
		copy->holes[below(source, ARRAY_SIZE(copy->holes))] = any(source);
}

static void make_sample(struct source *source, struct sample *sample)
{
	struct chain_link *link = &source->links[below(source, ARRAY_SIZE(source->links))];
	struct branch *branch = &source->branches[below(source, ARRAY_SIZE(source->branches))];

	sample->flags = below(source, 512);
	sample->ip = any(source);
	sample->period = any(source);
	sample->pebs_tsc = below(source, 2) ? any(source) : 0;
	sample->pmi_tsc = below(source, 2) ? any(source) : 0;
	sample->run_on = any(source);
	make_regs(source, &sample->pmi);
	if (below(source, 4))
		make_regs(source, &sample->pebs);
	if (!below(source, 4)) {
		make_regs(source, &sample->user);
		make_stack(source, &sample->kernel_stack);
	}
	if (below(source, 8))
		make_stack(source, &sample->user_stack);

	*link = (struct chain_link){ any(source), any(source), below(source, 4) };
	*branch = (struct branch){ any(source), any(source), any(source) };
	for (int kind = 0; kind < NR_CHAINS; kind++) {
		if (!below(source, 4))
			sample->chains[kind] =
				(struct chain){ source->links + kind, below(source, 30),
						1 + below(source, NR_CHAIN_STOPS - 1) };
	}
	if (!below(source, 4))
		sample->lbr = (struct lbr){ source->branches, below(source, 33), below(source, 2) };
}

static void make_record(struct source *source, struct record *record)
{
	static const char *const texts[] = { "", "/usr/lib/libc.so.6", "a\nb \xff\"" };
	struct build_id id = { below(source, MAX_BUILD_ID + 1) };
	const char *text = texts[below(source, ARRAY_SIZE(texts))];
	const u8 *data = source->memory;
	u32 size = below(source, 300);

	memset(id.bytes, below(source, 256), id.size);
	memset(record, 0, sizeof(*record));
	record->type = below(source, 3) ? RECORD_SAMPLE : below(source, NR_RECORD_TYPES);
	record->pid = any(source);
	record->tid = below(source, NR_THREADS) - 1;
	record->cpu = below(source, 5) - 1;
	source->time += any(source) >> 20;
	record->time = source->time;
	if (record->type == RECORD_SAMPLE)
		make_sample(source, &record->sample);
	else if (record->type == RECORD_MAPPING)
		record->mapping =
			(struct mapping_record){ any(source), any(source), 7, id, 9, text };
	else if (record->type == RECORD_COMM)
		record->comm = (struct comm_record){ text, size % 2 };
	else if (record->type == RECORD_FORK || record->type == RECORD_EXIT)
		record->task = (struct task_record){ any(source), size };
	else if (record->type == RECORD_LOSS)
		record->loss = (struct loss_record){ LOSS_THROTTLES + size % 3, any(source) };
	else if (record->type == RECORD_BINARY)
		record->binary = (struct binary_record){ text, id, data, size };
	else if (record->type == RECORD_SYMBOLS)
		record->symbols = (struct symbols_record){ text, strlen(text) };
	else if (record->type == RECORD_CODE)
		record->code = (struct code_record){ any(source), data, size };
	else if (record->type == RECORD_TRACE)
		record->trace = (struct trace_record){ any(source), data, size };
	else
		record->context_switch.out = size % 2;
}

#define SAME(field) (a->field == b->field)
#define SAME_BYTES(field, size) ((size) == 0 || !memcmp(a->field, b->field, size))
#define SAME_ID(field) (!memcmp(&a->field, &b->field, sizeof(struct build_id)))

static bool same_regs(const struct regs *a, const struct regs *b)
{
	return SAME(valid) && SAME_BYTES(value, sizeof(a->value));
}

static bool same_stack(const struct stack_copy *a, const struct stack_copy *b)
{
	return SAME(base) && SAME(size) && SAME(reaches_top) && SAME_BYTES(data, a->size) &&
	       SAME_BYTES(holes, sizeof(a->holes));
}

static bool same_chain(const struct chain *a, const struct chain *b)
{
	bool same = SAME(nr) && SAME(stop);

	for (u32 i = 0; same && i < a->nr; i++)
		same = SAME(links[i].ip) && SAME(links[i].sp) && SAME(links[i].flags);
	return same;
}

static bool same_sample(const struct sample *a, const struct sample *b)
{
	for (int kind = 0; kind < NR_CHAINS; kind++) {
		if (!same_chain(&a->chains[kind], &b->chains[kind]))
			return false;
	}
	return SAME(event) && SAME(flags) && SAME(ip) && SAME(period) && SAME(pebs_tsc) &&
	       SAME(pmi_tsc) && SAME(run_on) && same_regs(&a->pebs, &b->pebs) &&
	       same_regs(&a->pmi, &b->pmi) && same_regs(&a->user, &b->user) &&
	       same_stack(&a->user_stack, &b->user_stack) &&
	       same_stack(&a->kernel_stack, &b->kernel_stack) && SAME(lbr.nr) &&
	       SAME(lbr.at_pebs) && SAME_BYTES(lbr.branches, a->lbr.nr * sizeof(struct branch));
}

static bool same_record(const struct record *a, const struct record *b)
{
	if (!SAME(type) || !SAME(pid) || !SAME(tid) || !SAME(cpu) || !SAME(time))
		return false;
	switch (a->type) {
	case RECORD_SAMPLE:
		return same_sample(&a->sample, &b->sample);
	case RECORD_MAPPING:
		return SAME(mapping.start) && SAME(mapping.size) && SAME(mapping.offset) &&
		       SAME(mapping.inode) && SAME_ID(mapping.build_id) &&
		       !strcmp(a->mapping.path, b->mapping.path);
	case RECORD_COMM:
		return SAME(comm.exec) && !strcmp(a->comm.name, b->comm.name);
	case RECORD_LOSS:
		return SAME(loss.kind) && SAME(loss.count);
	case RECORD_BINARY:
		return !strcmp(a->binary.path, b->binary.path) && SAME_ID(binary.build_id) &&
		       SAME(binary.size) && SAME_BYTES(binary.data, a->binary.size);
	case RECORD_SYMBOLS:
		return SAME(symbols.size) && SAME_BYTES(symbols.text, a->symbols.size);
	case RECORD_CODE:
		return SAME(code.address) && SAME(code.size) && SAME_BYTES(code.data, a->code.size);
	case RECORD_TRACE:
		return SAME(trace.offset) && SAME(trace.size) &&
		       SAME_BYTES(trace.data, a->trace.size);
	case RECORD_SWITCH:
		return SAME(context_switch.out);
	default:
		return SAME(task.parent_pid) && SAME(task.parent_tid);
	}
}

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

TEST(an_oversized_chunk_is_refused)
{
	g_autoptr(GByteArray) file = write_file(&small);
	g_autoptr(GError) error = NULL;
	struct usk_chunk header;
	g_autofree u8 *contents = take_second_chunk(file, &header);
	struct reader *reader;

	header.size = UINT32_MAX;
	append_chunk(file, header, contents, 10);
	reader = open_bytes(file->data, file->len, NULL);
	EXPECT_EQ(NULL, reader->next(reader, &error));
	ASSERT_NE(NULL, error);
	EXPECT_NE(NULL, strstr(error->message, "limit of 272 MiB"));
	unskew_reader_close(reader);
}

TEST(binaries_past_the_limit_are_refused)
{
	const u32 size = 1U << 20;
	g_autofree u8 *zeroes = g_malloc0(size);
	const struct record record = { .type = RECORD_BINARY,
				       .binary = { "/a", {}, zeroes, size } };
	int fd = memfd_create("usk", 0);
	struct usk_writer *writer = new_writer(fd);
	g_autoptr(GError) error = NULL;
	struct reader *reader;
	u32 given = 0;

	for (u32 i = 0; i <= USK_MAX_KEPT / size; i++)
		ASSERT_TRUE(unskew_usk_write(writer, &record, NULL));
	ASSERT_TRUE(unskew_usk_finish(writer, NULL));
	unskew_usk_free(writer);
	lseek(fd, CAPTURE_MAGIC_SIZE, SEEK_SET);
	reader = unskew_usk_open(fd, NULL);
	while (reader->next(reader, &error))
		given++;
	EXPECT_EQ(USK_MAX_KEPT / size, given);
	ASSERT_NE(NULL, error);
	EXPECT_NE(NULL, strstr(error->message, "limit of 512 MiB"));
	unskew_reader_close(reader);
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
