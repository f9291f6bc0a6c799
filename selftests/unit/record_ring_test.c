// SPDX-License-Identifier: GPL-2.0-only
/* The readers of the module's ring and of perf's buffers, against made-up writers. */
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/modules.h"
#include "recorder/ring.h"
#include "recorder/trace_buffer.h"

#include <kselftest_harness.h>

#define SIZE (4 * CAPTURE_PAGE_SIZE)
#define STEPS 100000

static u8 *map_twice(void)
{
	u8 *area = mmap(NULL, 2 * SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = memfd_create("ring", 0);

	g_assert_true(!ftruncate(fd, SIZE));
	for (int half = 0; half < 2; half++)
		g_assert_true(mmap(area + half * SIZE, SIZE, PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED);
	return area;
}

static bool is_filled(const u8 *bytes, size_t size, u8 value)
{
	return !size || (bytes[0] == value && !memcmp(bytes, bytes + 1, size - 1));
}

/* As a later module might: with a longer fixed part, and records of other types in between. */
static bool write_sample(struct unskew_ring_control *control, u8 *data, GRand *random, u64 number)
{
	u32 fixed = sizeof(struct unskew_sample) + 8 * g_rand_int_range(random, 0, 3);
	u32 stack = 8 * g_rand_int_range(random, 0, 600);
	struct unskew_sample *sample = (void *)(data + control->head % SIZE);
	bool known = g_rand_int_range(random, 0, 5);

	if (fixed + stack > SIZE - (control->head - control->tail))
		return false;
	*sample = (struct unskew_sample){
		.header = { known ? UNSKEW_RECORD_SAMPLE : 77, fixed + stack },
		.fixed_size = fixed,
		.flags = UNSKEW_SAMPLE_LBR_AT_PEBS | UNSKEW_SAMPLE_32BIT,
		.time = number,
		.user_stack.bytes = { fixed, stack },
	};
	memset((u8 *)sample + fixed, number, stack);
	control->head += fixed + stack;
	return known;
}

TEST(samples_arrive_whole_once_and_in_order)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct unskew_ring_control control = {};
	u8 *data = map_twice();
	struct ring ring = { &control, data, SIZE };
	u64 written = 0, announced = 0, read = 0;
	struct record record;

	for (int step = 0; step < STEPS; step++) {
		int action = g_rand_int_range(random, 0, 5);

		if (action < 2) {
			written += write_sample(&control, data, random, written);
		} else if (action == 2) {
			unskew_ring_refresh(&ring);
			announced = written;
		} else if (unskew_ring_peek(&ring)) {
			ASSERT_LT(read, announced);
			unskew_ring_read(&ring, &record);
			ASSERT_EQ(read, record.time);
			ASSERT_EQ(SAMPLE_32BIT, record.sample.flags);
			ASSERT_TRUE(record.sample.lbr.at_pebs);
			ASSERT_TRUE(is_filled(record.sample.user_stack.data,
					      record.sample.user_stack.size, read++));
			unskew_ring_consume(&ring);
		} else {
			ASSERT_EQ(announced, read);
		}
	}
	EXPECT_GT(read, STEPS / 10);
}

static bool write_perf_record(struct perf_event_mmap_page *page, GRand *random, u32 number)
{
	struct perf_event_header header = { number, 0, 8 * g_rand_int_range(random, 1, 500) };
	u8 *data = (u8 *)page + CAPTURE_PAGE_SIZE;

	if (header.size > SIZE - (page->data_head - page->data_tail))
		return false;
	for (u32 i = 0; i < header.size; i++)
		data[page->data_head++ % SIZE] = i < sizeof(header) ? ((u8 *)&header)[i] : number;
	return true;
}

TEST(only_the_last_records_of_a_full_buffer_may_hide_a_loss)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);
	struct stream stream = { .size = SIZE };

	stream.page = mmap(NULL, CAPTURE_PAGE_SIZE + SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int round = 0; round < 100; round++) {
		bool overflows = round % 2, last = false;

		while (write_perf_record(stream.page, random, 0) && overflows)
			continue;
		unskew_stream_refresh(&stream);
		ASSERT_FALSE(unskew_stream_consume(&stream));
		while (unskew_stream_peek(&stream))
			last = unskew_stream_consume(&stream);
		ASSERT_EQ(overflows, last);
	}
}

TEST(perf_records_that_wrap_are_made_whole)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	struct stream stream = { .size = SIZE };
	const struct perf_event_header *header;
	u32 written = 0, read = 0;

	stream.page = mmap(NULL, CAPTURE_PAGE_SIZE + SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int step = 0; step < STEPS / 10; step++) {
		while (g_rand_boolean(random))
			written += write_perf_record(stream.page, random, written);
		unskew_stream_refresh(&stream);
		for (; (header = unskew_stream_peek(&stream)); unskew_stream_consume(&stream)) {
			ASSERT_EQ(read, header->type);
			ASSERT_TRUE(is_filled((const u8 *)(header + 1),
					      header->size - sizeof(*header), read++));
		}
		ASSERT_EQ(written, read);
	}
	EXPECT_NE(NULL, stream.unwrapped);
	unskew_stream_truncate(&stream, 0);
}

/* Announces @size bytes of trace to an empty buffer, and returns how many gaps that makes. */
static u64 announce(struct trace *trace, u64 size, u64 flags)
{
	struct {
		struct perf_event_header header;
		u64 offset, size, flags;
	} aux = { { PERF_RECORD_AUX, 0, sizeof(aux) }, trace->stored, size, flags };
	struct capture_info info;
	struct output output;

	unskew_info_init(&info);
	unskew_output_init(&output);
	g_assert_true(unskew_output_open(&output, "/dev/null", &info, NULL));
	unskew_trace_note(trace, &aux.header, 0, &output);
	unskew_trace_drain(trace, 0, &output);
	unskew_output_clear(&output);
	unskew_info_clear(&info);
	return output.losses[LOSS_TRACE];
}

TEST(a_full_or_overrun_trace_buffer_is_a_gap)
{
	struct perf_event_mmap_page page = {};
	struct trace trace = { .stream = { .aux_size = SIZE, .page = &page, .aux = map_twice() } };

	EXPECT_EQ(0, announce(&trace, SIZE - 1, 0));
	EXPECT_FALSE(trace.stalled);
	EXPECT_EQ(1, announce(&trace, 1, PERF_AUX_FLAG_TRUNCATED));
	EXPECT_EQ(1, announce(&trace, SIZE, 0));
	EXPECT_EQ(2, announce(&trace, SIZE + 100, 0));
	EXPECT_TRUE(trace.stalled);
	EXPECT_EQ(3 * SIZE + 100, page.aux_tail);
	EXPECT_EQ(3 * SIZE + 4, trace.offset);
}

TEST(a_modules_last_function_ends_where_a_later_module_starts)
{
	struct kernel_function old[] = { { 0x1000, .end = 0x1100 }, { 0x1100, .end = 0x3000 } };
	struct kernel_function new[] = { { 0x800, .end = 0x1000 }, { 0x2000, .end = 0x2100 } };

	unskew_functions_yield(&(GArray){ (char *)old, 2 }, &(GArray){ (char *)new, 2 });
	EXPECT_EQ(0x1100, old[0].end);
	EXPECT_EQ(0x2000, old[1].end);
}

TEST_HARNESS_MAIN
