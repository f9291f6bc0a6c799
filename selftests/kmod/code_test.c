// SPDX-License-Identifier: GPL-2.0-only
/* The copy of the code at a sample's IPs. */
#include <sys/mman.h>

#include "probe.h"

#include "harness.h"

#define PAGE UNSKEW_PAGE_SIZE
#define LINE UNSKEW_CODE_LINE_SIZE
#define SAMPLES 50

static void (*placed_loop)(int rounds);

static void run_placed_loop(void)
{
	placed_loop(100000);
}

static void sample(struct probe *probe, struct unskew_config config, void (*work)(void))
{
	config.stack_size = 0;
	probe_self(probe, &config);
	probe_run(probe, work, SAMPLES);
	probe_stop(probe);
}

static struct unskew_config config_with(u32 flags)
{
	struct unskew_config config = usual_config(usual_precise());

	config.flags |= flags;
	if (flags & UNSKEW_CONFIG_KERNEL)
		config.period = kernel_period(config.period);
	return config;
}

static struct code_copy code_of(const struct unskew_sample *sample)
{
	const struct unskew_code_sample *whole = (const void *)sample;

	must(sample->flags & UNSKEW_SAMPLE_CODE && sample->fixed_size >= sizeof(*whole), "code");
	return (struct code_copy){ span_of(sample, whole->lines), whole->lines.nr };
}

static unsigned int lines_at(struct code_copy code, u64 address)
{
	unsigned int count = 0;

	for (u32 i = 0; i < code.nr; i++)
		count += address - code.lines[i].address < LINE;
	return count;
}

/* Whether it has the line of @ip, unless that is 0, and each neighbour that is in the same page. */
static bool has_lines_around(struct code_copy code, u64 ip)
{
	for (u64 at = ip - LINE; ip && at <= ip + LINE; at += LINE) {
		if (at / PAGE == ip / PAGE && !lines_at(code, at))
			return false;
	}
	return true;
}

TEST(a_session_that_does_not_ask_gets_the_first_layout)
{
	REQUIRE_MODULE();
	const struct unskew_sample *each;
	struct probe probe;

	EXPECT_TRUE(module_info().flags & UNSKEW_INFO_CODE);
	sample(&probe, config_with(0), spin_briefly);
	while ((each = probe_next(&probe))) {
		ASSERT_EQ(744, each->header.size);
		ASSERT_FALSE(each->flags & UNSKEW_SAMPLE_CODE);
	}
}

TEST(a_user_session_gets_its_own_code_and_no_other)
{
	REQUIRE_MODULE();
	struct unskew_config config = config_with(UNSKEW_CONFIG_CODE);
	const struct unskew_sample *each;
	struct probe probe;

	if (unskew_machine_max_precise() >= 0)
		config.period = SYSCALLS_PERIOD;
	sample(&probe, config, make_system_calls);
	while ((each = probe_next(&probe))) {
		struct code_copy code = code_of(each);

		ASSERT_LE(code.nr, UNSKEW_MAX_CODE_LINES);
		for (const struct code_line *line = code.lines; line < code.lines + code.nr;
		     line++) {
			ASSERT_FALSE(is_kernel_address(line->address));
			ASSERT_EQ(0, memcmp(line->bytes, (void *)line->address, LINE));
			ASSERT_EQ(1, lines_at(code, line->address));
		}
		ASSERT_TRUE(has_lines_around(code, each->ip));
		ASSERT_TRUE(has_lines_around(code, each->pebs.value[UNSKEW_REG_IP]));
		ASSERT_TRUE(has_lines_around(code, each->pmi.value[UNSKEW_REG_IP]));
	}
}

TEST(a_kernel_sample_has_the_code_on_both_sides)
{
	REQUIRE_MODULE();
	const struct unskew_sample *each;
	unsigned int both = 0;
	struct probe probe;

	sample(&probe, config_with(UNSKEW_CONFIG_CODE | UNSKEW_CONFIG_KERNEL), make_system_calls);
	while ((each = probe_next(&probe))) {
		if (!is_kernel_address(each->ip))
			continue;
		ASSERT_EQ(1, lines_at(code_of(each), each->ip));
		ASSERT_EQ(1, lines_at(code_of(each), each->pmi.value[UNSKEW_REG_IP]));
		both += lines_at(code_of(each), each->user.value[UNSKEW_REG_IP]);
	}
	EXPECT_GT(both, 0);
}

TEST(a_full_sample_has_the_code_too_and_no_hook_without_a_tracer)
{
	REQUIRE_MODULE();
	const struct unskew_sample *each;
	struct probe probe;

	EXPECT_TRUE(module_info().flags & UNSKEW_INFO_FULL);
	sample(&probe, config_with(UNSKEW_CONFIG_FULL), spin_briefly);
	while ((each = probe_next(&probe))) {
		const struct unskew_full_sample *full = (const void *)each;

		ASSERT_TRUE(each->flags & UNSKEW_SAMPLE_FULL && each->fixed_size >= sizeof(*full));
		ASSERT_EQ(1, lines_at(code_of(each), each->ip));
		ASSERT_EQ(0, full->hooks.nr);
		ASSERT_EQ(0, full->outer_stacks[0].bytes.nr);
	}
}

TEST(the_copy_stays_within_the_page)
{
	REQUIRE_MODULE();
	static const u8 loop[] = { 0xff, 0xcf, 0x75, 0xfc, 0xc3 }; /* 1: dec %edi; jnz 1b; ret */
	static const u32 offsets[] = { 0, PAGE / 2, PAGE - sizeof(loop) };
	u8 *area = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	ASSERT_NE(MAP_FAILED, area);
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		u64 start = (uintptr_t)area + PAGE + offsets[i];
		const struct unskew_sample *each;
		unsigned int seen = 0;
		struct probe probe;

		placed_loop = memcpy((void *)start, loop, sizeof(loop));
		sample(&probe, config_with(UNSKEW_CONFIG_CODE), run_placed_loop);
		while ((each = probe_next(&probe))) {
			if (each->ip - start >= sizeof(loop))
				continue;
			seen++;
			ASSERT_EQ(1, lines_at(code_of(each), start));
			ASSERT_EQ(i != 0, lines_at(code_of(each), start - LINE));
			ASSERT_EQ(i != 2, lines_at(code_of(each), start + LINE));
		}
		EXPECT_GT(seen, 0);
		probe_close(&probe);
	}
}

TEST_HARNESS_MAIN
