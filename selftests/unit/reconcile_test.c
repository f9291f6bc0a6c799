// SPDX-License-Identifier: GPL-2.0-only
/* Properties of the address space, the stack copy and the reconciler, on seeded random input. */
#include <link.h>
#include <sys/auxv.h>

#include "image/machine.h"
#include "reconcile/reconcile.h"
#include "reconcile/verdict.h"
#include "trace/tracer.h"
#include "unwind/memory.h"
#include "x86/calls.h"

#include <kselftest_harness.h>

#define PID 7
#define PAGES 64
#define STACK_BASE 0x7ffc00000ff0ULL
#define STACK_WORDS 1024

FIXTURE(decoder)
{
	struct search_paths paths;
	struct machine *machine;
	GRand *random;
	GArray *instructions; /* run-time addresses in this very program */
	GArray *returns;
};

static void map(struct machine *machine, const char *path, u64 start, u64 size, u64 offset)
{
	struct record record = { .type = RECORD_MAPPING, .pid = PID, .tid = PID };

	record.mapping = (struct mapping_record){ start, size, offset, .path = path };
	unskew_machine_apply(machine, &record);
}

static int map_this_program(struct dl_phdr_info *info, size_t size, void *machine)
{
	g_autofree char *path = g_file_read_link("/proc/self/exe", NULL);

	for (int i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			map(machine, path, info->dlpi_addr + segment->p_vaddr,
			    (segment->p_filesz + 4095) / 4096 * 4096, segment->p_offset);
	}
	return 1;
}

FIXTURE_SETUP(decoder)
{
	const struct mapping *text;
	const GPtrArray *functions;

	self->machine = unskew_machine_new(&self->paths);
	self->random = g_rand_new_with_seed(1);
	self->instructions = g_array_new(FALSE, FALSE, sizeof(u64));
	self->returns = g_array_new(FALSE, FALSE, sizeof(u64));
	dl_iterate_phdr(map_this_program, self->machine);
	text = unskew_space_mapping_from(unskew_machine_thread(self->machine, PID, PID)->space, 0);
	functions = unskew_functions_of(text->binary)->sorted;
	for (guint i = 0; i < functions->len; i++) {
		const struct function *function = functions->pdata[i];
		u64 bias = unskew_mapping_bias(text), ip = function->start + bias;
		struct insn insn;

		while (ip < function->end + bias &&
		       (insn = unskew_insn_at(text->binary, ip - bias)).length) {
			g_array_append_val(self->instructions, ip);
			ip += insn.length;
			if (insn_is_call(&insn))
				g_array_append_val(self->returns, ip);
		}
	}
	ASSERT_GT(self->returns->len, 100);
}

FIXTURE_TEARDOWN(decoder)
{
	unskew_machine_free(self->machine);
	g_rand_free(self->random);
	g_array_unref(self->instructions);
	g_array_unref(self->returns);
}

TEST_F(decoder, the_latest_mapping_of_a_page_holds)
{
	u64 offsets[PAGES] = { 0 };

	for (int round = 1; round < 2000; round++) {
		u64 first = g_rand_int_range(self->random, 0, PAGES);
		u64 count = g_rand_int_range(self->random, 1, PAGES - first + 1);
		const struct space *space = unskew_machine_thread(self->machine, PID, PID)->space;

		map(self->machine, "/absent", first * 4096, count * 4096, (u64)round << 20);
		for (u64 page = 0; page < PAGES; page++) {
			const struct mapping *mapping = unskew_space_mapping(space, page * 4096);

			if (page - first < count)
				offsets[page] = ((u64)round << 20) + (page - first) * 4096;
			ASSERT_EQ(offsets[page],
				  mapping ? mapping->offset + page * 4096 - mapping->start : 0);
		}
	}
}

TEST_F(decoder, a_32_bit_task_does_not_get_the_64_bit_vdso)
{
	const Elf64_Ehdr *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);
	const struct space *space = unskew_machine_thread(self->machine, PID, PID)->space;
	struct record record = { .type = RECORD_BINARY };

	if (!vdso)
		SKIP(return, "this kernel maps no vDSO");
	record.binary =
		(struct binary_record){ VDSO_NAME, .data = (const u8 *)vdso,
					.size = vdso->e_shoff + vdso->e_shnum * vdso->e_shentsize };
	unskew_machine_apply(self->machine, &record);
	map(self->machine, VDSO_NAME, 0xf7f00000, 8192, 0);
	map(self->machine, VDSO_NAME, STACK_BASE, 8192, 0);
	EXPECT_FALSE(unskew_binary_load(unskew_space_mapping(space, 0xf7f00000)->binary));
	EXPECT_TRUE(unskew_binary_load(unskew_space_mapping(space, STACK_BASE)->binary));
}

TEST_F(decoder, rules_with_extreme_offsets_are_kept_apart)
{
	struct binary *binary = self->machine->kernel;
	struct rule low = { .cfa.offset = INT32_MIN,
			    .nr_saved = 1,
			    .saved = { { .offset = INT32_MIN, .reg = REG_IP } } };
	struct rule high = low;
	const struct rule *first = unskew_rule_intern(binary, &low);

	high.cfa.offset = INT32_MAX;
	EXPECT_EQ(INT32_MAX, unskew_rule_intern(binary, &high)->cfa.offset);
	EXPECT_EQ(first, unskew_rule_intern(binary, &low));
}

TEST_F(decoder, traced_calls_that_never_return_are_not_kept_for_ever)
{
	const struct space *space = unskew_machine_thread(self->machine, PID, PID)->space;
	struct suspended *suspended = unskew_suspended_new();
	struct traced_thread *thread = unskew_traced_new(PID, PID, NULL, suspended, NULL, false);
	u64 next = g_array_index(self->returns, u64, self->returns->len / 2);
	struct pt_step step = { .ip = next - space_site(space, next, true)->insn.length };
	u32 links = 0;

	step.to = step.ip;
	step.block = site_block(space_site(space, step.ip, false));
	for (u32 i = 0; i < 8 * MAX_STACK_DEPTH + 5; i++)
		unskew_traced_branch(thread, space, &step);
	for (const struct link *link = thread->top; link->state == LINK_KNOWN; link = link->caller)
		links++;
	EXPECT_EQ(5, links);
	EXPECT_TRUE(unskew_link_is_open(thread->top));
	unskew_traced_free(thread);
	unskew_suspended_put(suspended);
}

TEST_F(decoder, a_damaged_chunk_leaves_it_unknown_whose_trace_follows)
{
	const struct record loss = { RECORD_LOSS, .cpu = NO_CPU, .loss = { LOSS_CHUNKS, 1 } };
	const struct record switch_in = { RECORD_SWITCH, PID, PID, .cpu = 3 };
	g_autoptr(GArray) breaks = g_array_new(FALSE, FALSE, sizeof(u64));
	g_autoptr(GPtrArray) streams = g_ptr_array_new();
	struct trace_stream stream = { .cpu = 3, .breaks = breaks };
	const struct tracer_options options = { 0 };
	struct capture_info info;
	struct tracer *tracer;

	unskew_info_init(&info);
	g_ptr_array_add(streams, &stream);
	tracer =
		unskew_tracer_new(&(struct trace_store){ streams }, &info, self->machine, &options);
	unskew_tracer_apply(tracer, &switch_in);
	EXPECT_TRUE(tracer->cpus[0].has_task);
	unskew_tracer_apply(tracer, &loss);
	EXPECT_FALSE(tracer->cpus[0].has_task);
	unskew_tracer_free(tracer);
	unskew_info_clear(&info);
}

TEST(a_word_is_read_only_if_all_of_it_was_copied)
{
	static const u8 bytes[8200];
	struct stack_copy copy = {
		.base = STACK_BASE, .size = sizeof(bytes), .data = bytes, .holes = { BIT(1) }
	};
	u64 word;

	EXPECT_EQ(END_STACK_CUT, stack_copy_read(&copy, STACK_BASE - 1, &word));
	EXPECT_EQ(END_NOT_YET, stack_copy_read(&copy, STACK_BASE + 8, &word));
	EXPECT_EQ(END_STACK_HOLE, stack_copy_read(&copy, STACK_BASE + 9, &word));
	EXPECT_EQ(END_STACK_HOLE, stack_copy_read(&copy, STACK_BASE + 16 + 4095, &word));
	EXPECT_EQ(END_NOT_YET, stack_copy_read(&copy, STACK_BASE + 8192, &word));
	EXPECT_EQ(END_STACK_CUT, stack_copy_read(&copy, STACK_BASE + 8193, &word));
}

static u64 pick(GRand *random, const GArray *addresses)
{
	return g_array_index(addresses, u64, g_rand_int_range(random, 0, addresses->len));
}

/* Mostly words that look right, so that walks get far before they go wrong. */
static u64 tempting_word(FIXTURE_DATA(decoder) * self)
{
	switch (g_rand_int_range(self->random, 0, 4)) {
	case 0:
		return STACK_BASE + 8 * g_rand_int_range(self->random, 0, STACK_WORDS);
	case 1:
		return pick(self->random, self->instructions);
	default:
		return pick(self->random, self->returns);
	}
}

static void make_sample(FIXTURE_DATA(decoder) * self, u64 *words, struct sample *sample)
{
	*sample = (struct sample){ .ip = pick(self->random, self->instructions),
				   .flags = SAMPLE_EVENTING_IP };
	for (int i = 0; i < STACK_WORDS; i++)
		words[i] = tempting_word(self);
	sample->user_stack =
		(struct stack_copy){ STACK_BASE, 8 * STACK_WORDS, .data = (u8 *)words };
	for (int reg = 0; reg <= REG_IP; reg++)
		regs_set(&sample->pebs, reg, tempting_word(self));
	regs_set(&sample->pebs, REG_SP, STACK_BASE + 128);
	regs_set(&sample->pebs, REG_IP, pick(self->random, self->instructions));
	if (g_rand_boolean(self->random))
		regs_set(&sample->pebs, REG_IP,
			 sample->ip +
				 space_site(unskew_machine_thread(self->machine, PID, PID)->space,
					    sample->ip, false)
					 ->insn.length);
	sample->pmi = sample->pebs;
	if (g_rand_boolean(self->random))
		sample->flags |= SAMPLE_WINDOW_EMPTY;
	else
		regs_set(&sample->pmi, REG_IP, pick(self->random, self->instructions));
}

TEST_F(decoder, a_verdict_never_claims_more_than_its_evidence)
{
	struct event_info event = { .name = "cycles:upp", .precise = 2, .user = true };
	struct evidence evidence = {
		.event = &event, .space = unskew_machine_thread(self->machine, PID, PID)->space
	};
	struct reconciler reconciler = { .evidence = &evidence };
	enum verdict verdict;
	u32 seen[NR_VERDICTS] = { 0 };
	struct stack stack = { 0 };
	u64 words[STACK_WORDS];
	struct sample sample;

	evidence.sample = &sample;
	for (int round = 0; round < 5000; round++) {
		make_sample(self, words, &sample);
		unskew_reconcile(&reconciler, METHOD_BEST, &stack);
		verdict = unskew_judge(&stack).verdict;
		ASSERT_EQ(sample.ip, stack.frames[0].ip);
		ASSERT_NE(END_NOT_YET, stack.end);
		ASSERT_TRUE(verdict != VERDICT_EXACT || (sample.flags & SAMPLE_WINDOW_EMPTY));
		for (u32 i = 1; i < stack.nr && verdict != VERDICT_SPLICED; i++) {
			const struct frame *frame = &stack.frames[i];

			ASSERT_TRUE(insn_is_call(&frame->site->insn));
			ASSERT_TRUE(!frame->cfa || frame->cfa > frame[-1].cfa);
			if (i > 1)
				ASSERT_NE(FIT_NO, unskew_flow_fit(evidence.space, frame->site,
								  frame_function(frame - 1)));
		}
		seen[verdict] += stack.nr > 2;
	}
	EXPECT_GT(seen[VERDICT_EXACT], 0);
	EXPECT_GT(seen[VERDICT_SPLICED], 0);
	unskew_stack_clear(&stack);
	unskew_reconciler_clear(&reconciler);
}

TEST_F(decoder, kernel_code_may_come_after_a_question_about_it)
{
	static const u8 call_and_return[] = { 0xe8, 0x20, 0, 0, 0, 0xc3 };
	struct record record = { .type = RECORD_CODE, .pid = KERNEL_PID };
	const u64 start = 0xffffffff81000000;
	const struct site *call = unskew_site_get(self->machine->kernel, start + 5, true);
	const struct site *next = unskew_site_get(self->machine->kernel, start + 5, false);

	ASSERT_EQ(INSN_UNKNOWN, call->insn.kind);
	record.code = (struct code_record){ start, call_and_return, sizeof(call_and_return) };
	unskew_machine_apply(self->machine, &record);
	unskew_sites_reread(self->machine->kernel, start, sizeof(call_and_return), false);
	EXPECT_EQ(INSN_CALL, call->insn.kind);
	EXPECT_EQ(INSN_RETURN, next->insn.kind);
}

TEST_HARNESS_MAIN
