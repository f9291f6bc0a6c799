// SPDX-License-Identifier: GPL-2.0-only
/* What a sample's own copy of the code shows. The binary is this very program. */
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include "capture/usk/usk.h"
#include "decode/decoder.h"
#include "reconcile/verdict.h"

#include <kselftest_harness.h>

#define PID 7
#define STACK 0x7ffc00000000
#define NOWHERE 0x10000000
#define KERNEL 0xffffffff81000000
#define NR_LINES 3
#define CAPTURE "code.usk"

/* Two functions at the same place in their pages, which differ in the size of their frames. */
asm(".pushsection .text\n"
    ".macro framed name, size\n"
    "	.p2align 12, 0x90\n"
    "\\name\\()_page: .fill 16, 1, 0x90\n"
    "	.type \\name, @function\n"
    "\\name: .cfi_startproc\n"
    "	sub $\\size, %rsp\n"
    "	.cfi_adjust_cfa_offset \\size\n"
    "	movabs $0x1122334455667788, %rax\n"
    "	add $\\size, %rsp\n"
    "	.cfi_adjust_cfa_offset -\\size\n"
    "	ret\n"
    "	.cfi_endproc\n"
    "	.size \\name, . - \\name\n"
    "	.p2align 6, 0x90\n"
    ".endm\n"
    "framed narrow, 8\n"
    "framed wide, 24\n"
    "	.p2align 12, 0x90\n"
    "	.type origin, @function\n"
    "origin: .cfi_startproc\n"
    "	.cfi_undefined rip\n"
    "	call *%rax\n"
    "after_call: ud2\n"
    "	.cfi_endproc\n"
    "	.size origin, . - origin\n"
    ".popsection\n");
extern const u8 narrow_page[], wide_page[], after_call[];

#define NARROW (narrow_page + CODE_LINE_SIZE)
#define WIDE (wide_page + CODE_LINE_SIZE)
#define BODY 4 /* where the frame is complete */
#define CONSTANT 6 /* the operand of the instruction there */

FIXTURE(copy)
{
	struct usk_writer *writer;
	int fd;
	struct decoder_options options;
	struct decoder *decoder;
	struct code_line lines[NR_LINES];
};

static void add(struct usk_writer *writer, struct record record)
{
	record.pid = record.pid ?: PID;
	record.tid = PID;
	g_assert_true(unskew_usk_write(writer, &record, NULL));
}

static int map_this_program(struct dl_phdr_info *info, size_t size, void *writer)
{
	g_autofree char *path = g_file_read_link("/proc/self/exe", NULL);

	for (int i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			add(writer,
			    (struct record){ RECORD_MAPPING,
					     .mapping = { info->dlpi_addr + segment->p_vaddr,
							  (segment->p_filesz + 4095) & ~4095,
							  segment->p_offset, .path = path } });
	}
	return 1;
}

FIXTURE_SETUP(copy)
{
	struct event_info event = { .name = g_strdup("cpu-clock"), .type = PERF_TYPE_SOFTWARE };
	struct capture_info info;

	unskew_info_init(&info);
	g_array_append_val(info.events, event);
	self->fd = open(CAPTURE, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	self->writer = unskew_usk_create(self->fd, &info, NULL);
	unskew_info_clear(&info);
	dl_iterate_phdr(map_this_program, self->writer);
}

FIXTURE_TEARDOWN(copy)
{
	g_clear_pointer(&self->decoder, unskew_decoder_close);
	unskew_usk_free(self->writer);
	close(self->fd);
}

/* Makes the copy that shows @function at the address @place. */
static void copy_code(FIXTURE_DATA(copy) * self, const u8 *function, u64 place)
{
	for (int i = 0; i < NR_LINES; i++) {
		self->lines[i].address = place + (i - 1) * (int)CODE_LINE_SIZE;
		memcpy(self->lines[i].bytes, function + (i - 1) * (int)CODE_LINE_SIZE,
		       CODE_LINE_SIZE);
	}
}

/* A sample in the body of the function that was copied, whose frame has so many @words. */
static void add_sample(FIXTURE_DATA(copy) * self, int words, u32 nr_lines)
{
	struct record record = { RECORD_SAMPLE };
	struct sample *sample = &record.sample;
	u64 stack[8] = {};

	stack[words] = (uintptr_t)after_call;
	sample->ip = self->lines[1].address + BODY;
	sample->pmi.valid = BIT(NR_REGS) - 1;
	sample->pmi.value[REG_IP] = sample->ip;
	sample->pmi.value[REG_SP] = STACK;
	sample->code = (struct code_copy){ self->lines, nr_lines };
	if (is_kernel_address(sample->ip)) {
		sample->flags = SAMPLE_PMI_IN_KERNEL | SAMPLE_KERNEL_THREAD;
		sample->chains[CHAIN_KERNEL_PMI].stop = CHAIN_ROOT;
	} else {
		sample->user_stack = (struct stack_copy){ STACK, sizeof(stack), true, (u8 *)stack };
	}
	add(self->writer, record);
}

/* The next stack, as in "narrow(differs) origin". */
static const char *next(FIXTURE_DATA(copy) * self)
{
	const struct stack *stack;
	GString *text = g_string_new(NULL);
	GError *error = NULL;

	if (!self->decoder) {
		unskew_usk_finish(self->writer, NULL);
		self->decoder = unskew_decoder_open(CAPTURE, &self->options, NULL);
	}
	g_assert_true(unskew_decoder_next(self->decoder, &error));
	stack = &self->decoder->stack;
	for (const struct frame *frame = stack->frames; frame < stack->frames + stack->nr; frame++)
		g_string_append_printf(text, "%s%s%s%s", text->len ? " " : "",
				       site_symbol(frame->site) ?: "?",
				       frame->doubts & DOUBT_CODE_DIFFERS ? "(differs)" : "",
				       frame->doubts & DOUBT_MAPPINGS_LOST ? "(lost)" : "");
	return g_intern_string(g_string_free(text, FALSE));
}

TEST_F(copy, the_same_code_and_a_breakpoint_leave_no_doubt)
{
	copy_code(self, NARROW, (uintptr_t)NARROW);
	add_sample(self, 1, NR_LINES);
	self->lines[1].bytes[0] = 0xcc;
	add_sample(self, 1, NR_LINES);
	for (int i = 0; i < 2; i++) {
		EXPECT_STREQ("narrow origin", next(self));
		EXPECT_EQ(VERDICT_EXACT, unskew_judge(&self->decoder->stack).verdict);
	}
}

TEST_F(copy, code_moved_over_other_code_is_found_and_leaves_other_samples_alone)
{
	copy_code(self, WIDE, (uintptr_t)NARROW);
	add_sample(self, 3, NR_LINES);
	copy_code(self, NARROW, (uintptr_t)NARROW);
	add_sample(self, 1, NR_LINES);
	EXPECT_TRUE(g_str_has_prefix(next(self), "wide(differs)"));
	EXPECT_NE(VERDICT_EXACT, unskew_judge(&self->decoder->stack).verdict);
	EXPECT_STREQ("narrow origin", next(self));
}

TEST_F(copy, code_moved_to_where_nothing_was_mapped_is_found)
{
	copy_code(self, WIDE, NOWHERE + CODE_LINE_SIZE);
	add_sample(self, 3, NR_LINES);
	EXPECT_STREQ("wide(differs) origin", next(self));
}

TEST_F(copy, code_that_no_file_has_gets_no_name)
{
	copy_code(self, NARROW, (uintptr_t)NARROW);
	self->lines[1].bytes[CONSTANT]++;
	add_sample(self, 1, NR_LINES);
	EXPECT_STREQ("?(differs)", next(self));
	EXPECT_EQ(END_NO_BINARY, self->decoder->stack.end);
}

TEST_F(copy, code_with_a_jump_patched_in_keeps_its_name)
{
	copy_code(self, NARROW, (uintptr_t)NARROW);
	memcpy(self->lines[0].bytes, "\xe9\1\2\3\4", 5);
	add_sample(self, 1, NR_LINES);
	EXPECT_STREQ("narrow(differs) origin(differs)", next(self));
}

TEST_F(copy, other_code_at_an_ip_that_is_no_frame_is_doubted_too)
{
	copy_code(self, NARROW, (uintptr_t)NARROW);
	self->lines[2] = (struct code_line){ NOWHERE + CODE_LINE_SIZE };
	memcpy(self->lines[2].bytes, WIDE, CODE_LINE_SIZE);
	add_sample(self, 1, NR_LINES);
	EXPECT_STREQ("narrow(differs) origin", next(self));
}

TEST_F(copy, after_a_loss_it_settles_the_leaf)
{
	copy_code(self, NARROW, (uintptr_t)NARROW);
	add(self->writer, (struct record){ RECORD_LOSS, .loss = { LOSS_SAMPLES, 1 } });
	add_sample(self, 1, 0);
	for (enum loss_kind kind = LOSS_SIDEBAND; kind <= LOSS_CHUNKS; kind += 2) {
		add(self->writer, (struct record){ RECORD_LOSS, .loss = { kind, 1 } });
		add_sample(self, 1, 0);
		add_sample(self, 1, NR_LINES);
		dl_iterate_phdr(map_this_program, self->writer);
		add_sample(self, 1, 0);
	}
	EXPECT_STREQ("narrow origin", next(self));
	for (int i = 0; i < 2; i++) {
		EXPECT_STREQ("narrow(lost) origin(lost)", next(self));
		EXPECT_STREQ("narrow origin(lost)", next(self));
		EXPECT_STREQ("narrow origin", next(self));
	}
}

TEST_F(copy, kernel_text_that_was_patched_or_replaced)
{
	static const char symbols[] = "ffffffff81000000 T _stext\n"
				      "ffffffff81000010 T victim\n"
				      "ffffffff81000040 T _etext\n";

	add(self->writer,
	    (struct record){ RECORD_SYMBOLS, KERNEL_PID, .symbols = { symbols, strlen(symbols) } });
	add(self->writer, (struct record){ RECORD_CODE, KERNEL_PID,
					   .code = { KERNEL, NARROW - CODE_LINE_SIZE, 64 } });
	copy_code(self, NARROW, KERNEL + CODE_LINE_SIZE);
	add_sample(self, 0, NR_LINES);
	self->lines[1].bytes[CONSTANT]++;
	add_sample(self, 0, NR_LINES);
	for (int i = 0; i < NR_LINES; i++)
		memset(self->lines[i].bytes, 1, CODE_LINE_SIZE);
	add_sample(self, 0, NR_LINES);
	EXPECT_STREQ("victim", next(self));
	EXPECT_STREQ("victim(differs)", next(self));
	EXPECT_STREQ("?(differs)", next(self));
}

TEST_HARNESS_MAIN
