// SPDX-License-Identifier: GPL-2.0-only
/* The input is a process's jitdump file, and its perf map too. Samples fall into its functions. */
#include "capture/usk/usk.h"
#include "decode.h"
#include "image/jitdump.h"

#define PID 7
#define DUMP_PATH "/jit-7.dump"
#define MAX_SAMPLED 32
#define STACK 0x7ffc00000000ULL

static void add(struct usk_writer *writer, struct record record)
{
	record.pid = record.tid = PID;
	g_assert_true(unskew_usk_write(writer, &record, NULL));
}

/* Every third has other code than the file. The stack is full of addresses in the function. */
static void add_sample(struct usk_writer *writer, u64 time, u64 ip)
{
	struct record record = { RECORD_SAMPLE, .time = time, .sample.ip = ip };
	struct code_line line = { ip / CODE_LINE_SIZE * CODE_LINE_SIZE };
	struct sample *sample = &record.sample;
	u64 words[32];

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = ip + i;
	memset(line.bytes, (u8)ip, sizeof(line.bytes));
	sample->code = (struct code_copy){ &line, time % 3 == 0 };
	sample->user_stack = (struct stack_copy){ STACK, sizeof(words), false, (u8 *)words };
	regs_set(&sample->pmi, REG_IP, ip);
	regs_set(&sample->pmi, REG_SP, STACK);
	regs_set(&sample->pmi, REG_BP, STACK + 32);
	add(writer, record);
}

static void add_records(struct usk_writer *writer, const u8 *data, size_t size)
{
	struct jitdump dump = unskew_jitdump_read((struct cursor){ data, size }, MAX_SAMPLED);
	u64 time = 0;

	add(writer, (struct record){ RECORD_MAPPING, .mapping = { 0, BIT(47), .path = "//anon" } });
	add(writer, (struct record){ RECORD_MAPPING, .mapping = { 0, 4096, .path = DUMP_PATH } });
	add_sample(writer, time, 0x5000);
	for (guint i = 0; i < dump.loads->len; i++) {
		const struct jit_load *load = &g_array_index(dump.loads, struct jit_load, i);

		time = MAX(time, load->time / 2 * 2);
		for (u64 at = 0; at < MIN(load->end - load->start, 8); at++)
			add_sample(writer, time, load->start + at * at % (load->end - load->start));
	}
	g_array_unref(dump.loads);
	add(writer, (struct record){ RECORD_JIT, .time = time, .jit = { JIT_CLOCK, .path = "" } });
	for (int is_map = 0; is_map < 2; is_map++)
		add(writer, (struct record){ RECORD_JIT, .time = time,
					     .jit = { JIT_FILE, .path = is_map ? "" : DUMP_PATH,
						      .data = data, .size = size } });
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct event_info event = { .name = g_strdup("cpu-clock"), .user = true };
	struct capture_info info;
	struct usk_writer *writer;
	int fd = new_file();

	unskew_info_init(&info);
	g_array_append_val(info.events, event);
	writer = unskew_usk_create(fd, &info, NULL);
	unskew_usk_compress_lightly(writer);
	add_records(writer, data, size);
	g_assert_true(unskew_usk_finish(writer, NULL));
	unskew_usk_free(writer);
	unskew_info_clear(&info);
	decode(fd, (struct tracer_options){ 0 });
	return 0;
}
