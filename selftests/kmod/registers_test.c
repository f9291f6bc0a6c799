// SPDX-License-Identifier: GPL-2.0-only
/* Both register sets, the LBR, and what a session may see of the kernel. */
#include "loops.h"
#include "probe.h"

#include "harness.h"

#define SAMPLES 120
#define FORMAT_WITH_TSC 3
#define VALUE(set, name) ((set).value[UNSKEW_REG_##name])
#define AT(label) ((uintptr_t)(label))

/* Whether these are the registers that the counting loop has at their IP. */
static bool fits_loop(const struct unskew_regs *regs)
{
	u64 ip = VALUE(*regs, IP), count = VALUE(*regs, AX);
	bool popped = ip == AT(loop_count) || ip > AT(loop_pop);

	return regs->valid == UNSKEW_ALL_REGS &&
	       VALUE(*regs, DX) == count - (ip == AT(loop_copy)) &&
	       VALUE(*regs, CX) == count - !popped &&
	       VALUE(*regs, SP) == VALUE(*regs, R8) - (ip == AT(loop_pop) ? 8 : 0);
}

/* The compare and the jump may retire as one. */
static bool is_successor(u64 ip, u64 next)
{
	const char *const order[] = { loop_count, loop_copy, loop_push,
				      loop_pop,	  loop_test, loop_jump };

	for (size_t i = 0; i + 1 < ARRAY_SIZE(order); i++) {
		if (ip == AT(order[i]) && next == AT(order[i + 1]))
			return true;
	}
	return ip >= AT(loop_test) && (next == AT(loop_count) || next == AT(loop_end));
}

/* Returns how many samples had a window. */
static int check_loop(struct __test_metadata *_metadata, u32 precise)
{
	struct unskew_config config = usual_config(precise);
	const struct unskew_sample *sample;
	bool has_tsc = precise && module_info().pebs_format >= FORMAT_WITH_TSC;
	int checked = 0, windows = 0, run_ons = 0;
	struct probe probe;

	probe_self(&probe, &config);
	probe_run(&probe, counting_loop, SAMPLES);
	probe_stop(&probe);
	while ((sample = probe_next(&probe))) {
		const u8 *stack = span_of(sample, sample->user_stack.bytes);
		u64 next = VALUE(sample->pebs, IP), pmi = VALUE(sample->pmi, IP);
		bool same = next == pmi && VALUE(sample->pebs, AX) == VALUE(sample->pmi, AX);

		if (!in_counting_loop(sample->ip) || !in_counting_loop(pmi) ||
		    sample->flags & UNSKEW_SAMPLE_PMI_IN_KERNEL)
			continue;
		checked++;
		windows += !same;
		run_ons += !same && sample->run_on;
		EXPECT_EQ(has_tsc, sample->pebs_tsc && sample->pebs_tsc <= sample->pmi_tsc);
		EXPECT_TRUE(fits_loop(&sample->pmi));
		if (pmi == AT(loop_pop))
			EXPECT_EQ(VALUE(sample->pmi, AX), load_u64(stack + VALUE(sample->pmi, SP) -
								   sample->user_stack.base));
		EXPECT_EQ(precise >= 2, !!(sample->flags & UNSKEW_SAMPLE_EVENTING_IP));
		EXPECT_EQ(same, !!(sample->flags & UNSKEW_SAMPLE_WINDOW_EMPTY));
		EXPECT_TRUE(precise ? fits_loop(&sample->pebs) : !sample->pebs.valid);
		EXPECT_TRUE(precise >= 2 ? is_successor(sample->ip, next) :
					   sample->ip == (precise ? next : pmi));
	}
	EXPECT_GT(checked, SAMPLES / 2);
	if (precise)
		EXPECT_EQ(windows, run_ons);
	probe_close(&probe);
	return windows;
}

TEST(at_precise_0_the_one_set_fits_its_ip)
{
	REQUIRE_MODULE();
	check_loop(_metadata, 0);
}

TEST(at_precise_1_and_2_each_set_fits_its_ip)
{
	REQUIRE_MODULE();
	REQUIRE_PEBS(2);
	check_loop(_metadata, 1);
	check_loop(_metadata, 2);
}

TEST(at_precise_3_each_set_fits_its_ip)
{
	REQUIRE_MODULE();
	REQUIRE_PEBS(3);
	check_loop(_metadata, 3);
}

TEST(the_sets_stay_apart_across_a_window)
{
	REQUIRE_MODULE();
	REQUIRE_PEBS(2);
	REQUIRE(set_window("1:40"), "this PMU's window cannot be set");
	int windows = check_loop(_metadata, 2);

	set_window("0:0");
	EXPECT_GT(windows, SAMPLES / 2);
}

/* IBS, and PEBS in a KVM guest. perf passes on the PMI's registers, which would fake an empty window. */
TEST(a_record_without_registers_gives_no_second_set)
{
	REQUIRE_MODULE();
	REQUIRE(!has_pebs() && unskew_machine_max_precise() >= 2,
		"needs precise samples without registers");
	struct unskew_counter_request counter = usual_counter(-1, 0);
	struct unskew_config config = usual_config(unskew_machine_max_precise());
	const struct unskew_sample *sample;
	struct probe probe;
	int checked = 0;

	if (module_info().flags & UNSKEW_INFO_PEBS)
		counter.config = PERF_COUNT_HW_INSTRUCTIONS;
	probe_open(&probe, &config, PROBE_RING_SIZE);
	probe_add(&probe, counter);
	probe_run(&probe, counting_loop, SAMPLES);
	probe_stop(&probe);
	while ((sample = probe_next(&probe))) {
		EXPECT_EQ(0, sample->pebs.valid | (sample->flags & UNSKEW_SAMPLE_WINDOW_EMPTY));
		if (!in_counting_loop(sample->ip) || !in_counting_loop(VALUE(sample->pmi, IP)) ||
		    sample->flags & UNSKEW_SAMPLE_PMI_IN_KERNEL)
			continue;
		checked++;
		EXPECT_TRUE(sample->flags & UNSKEW_SAMPLE_EVENTING_IP);
		EXPECT_TRUE(fits_loop(&sample->pmi));
	}
	EXPECT_GT(checked, SAMPLES / 2);
}

TEST(only_the_wanted_registers_are_kept)
{
	REQUIRE_MODULE();
	struct unskew_config config = usual_config(usual_precise());
	const struct unskew_sample *sample;
	struct probe probe;
	int checked = 0;

	config.user_regs = BIT(UNSKEW_REG_AX) | BIT(UNSKEW_REG_DX);
	config.stack_size = 0;
	probe_self(&probe, &config);
	probe_run(&probe, counting_loop, 20);
	probe_stop(&probe);
	while ((sample = probe_next(&probe))) {
		EXPECT_EQ(sizeof(*sample), sample->header.size);
		EXPECT_EQ(0, (sample->pmi.valid | sample->pebs.valid) & ~config.user_regs);
		EXPECT_EQ(0, VALUE(sample->pmi, SP) | VALUE(sample->pebs, SP));
		checked += in_counting_loop(sample->ip) && sample->pmi.valid == config.user_regs &&
			   VALUE(sample->pmi, AX) - VALUE(sample->pmi, DX) <= 1;
	}
	EXPECT_GT(checked, 10);
}

/* The counting loop, entered by a call that is no tail call. */
static __attribute__((noinline)) void call_loop(void)
{
	counting_loop();
	asm volatile("");
}

static bool start_lbr(struct probe *probe, enum unskew_lbr mode, struct unskew_config config)
{
	struct unskew_counter_request counter = usual_counter(gettid(), -1);

	config.lbr = mode;
	probe_open(probe, &config, PROBE_RING_SIZE);
	return !ioctl(probe->fd, UNSKEW_IOC_ADD_COUNTER, &counter) &&
	       !ioctl(probe->fd, UNSKEW_IOC_START);
}

/* Early in the loop, the count says how many of its jumps the LBR must hold at each instant. */
static void short_loops(void)
{
	for (int i = 0; i < 1000; i++)
		counting_loop_to(6);
}

static int count_jumps(const struct unskew_sample *sample)
{
	const struct unskew_branch *branches = span_of(sample, sample->branches);
	u32 jumps = 0;

	while (jumps < sample->branches.nr && branches[jumps].from == AT(loop_jump))
		jumps++;
	return jumps;
}

TEST(the_lbr_describes_the_instant_it_claims)
{
	REQUIRE_MODULE();
	REQUIRE_PEBS(2);
	bool at_pebs = module_info().flags & UNSKEW_INFO_LBR_AT_PEBS;
	const struct unskew_sample *sample;
	int checked = 0, right = 0;
	struct probe probe;

	REQUIRE(start_lbr(&probe, UNSKEW_LBR_ANY, usual_config(2)), "this CPU has no LBR");
	set_window("6:12");
	probe_run(&probe, short_loops, SAMPLES);
	probe_stop(&probe);
	set_window("0:0");
	while ((sample = probe_next(&probe))) {
		const struct unskew_regs *regs = at_pebs ? &sample->pebs : &sample->pmi;
		u64 ip = VALUE(*regs, IP);

		EXPECT_EQ(at_pebs, !!(sample->flags & UNSKEW_SAMPLE_LBR_AT_PEBS));
		if (!in_counting_loop(ip) || sample->flags & UNSKEW_SAMPLE_PMI_IN_KERNEL)
			continue;
		checked++;
		right += count_jumps(sample) == VALUE(*regs, AX) - (ip != AT(loop_count));
	}
	EXPECT_GT(checked, SAMPLES / 4);
	/* An interrupt's return takes an entry too. */
	EXPECT_GE(right, checked * 9 / 10);
}

TEST(the_lbr_call_stack_holds_the_caller)
{
	REQUIRE_MODULE();
	REQUIRE_PMU();
	const struct unskew_sample *sample;
	struct probe probe;
	int right = 0;

	REQUIRE(start_lbr(&probe, UNSKEW_LBR_CALL_STACK, usual_config(usual_precise())),
		"no LBR call stack");
	probe_run(&probe, call_loop, 40);
	probe_stop(&probe);
	while ((sample = probe_next(&probe))) {
		const struct unskew_branch *calls = span_of(sample, sample->branches);

		right += sample->branches.nr >= 2 && calls[0].to == AT(counting_loop) &&
			 calls[1].to == AT(call_loop);
	}
	EXPECT_GT(right, 20);
}

/* Not a small negative number, nor a random one. */
static bool looks_like_kernel_pointer(u64 word)
{
	return word >= 0xffff800000000000ULL && word < 0xffffffffff000000ULL;
}

/* Returns how many of the PMIs landed in the kernel. */
static int check_no_kernel(struct __test_metadata *_metadata, u32 precise)
{
	struct unskew_config config = usual_config(precise);
	const struct unskew_sample *sample;
	int in_kernel = 0;
	struct probe probe;

	config.period = SYSCALLS_PERIOD;
	if (!start_lbr(&probe, UNSKEW_LBR_ANY, config))
		probe_self(&probe, &config);
	probe_run(&probe, make_system_calls, 30);
	probe_stop(&probe);
	while ((sample = probe_next(&probe))) {
		const u64 *word = (const u64 *)sample,
			  *branches = span_of(sample, sample->branches);

		in_kernel += !!(sample->flags & UNSKEW_SAMPLE_PMI_IN_KERNEL);
		for (size_t i = 0; i < sizeof(*sample) / sizeof(*word); i++)
			EXPECT_FALSE(looks_like_kernel_pointer(word[i]));
		for (u32 i = 0; i < 3 * sample->branches.nr; i++)
			EXPECT_FALSE(looks_like_kernel_pointer(branches[i]));
		EXPECT_EQ(0, sample->user.valid | sample->kernel_stack.bytes.nr |
				     sample->chains[UNSKEW_CHAIN_KERNEL_PMI].stop);
		EXPECT_EQ(0, sample->flags & UNSKEW_SAMPLE_USER_REGS_UNSURE);
		EXPECT_GT(sample->user_stack.bytes.nr, 0);
		/* Wherever the entry code was, the SP is this thread's own. */
		EXPECT_LT(AT(__builtin_frame_address(0)) - VALUE(sample->pmi, SP), 16384);
	}
	probe_close(&probe);
	return in_kernel;
}

TEST(a_user_session_sees_nothing_of_the_kernel)
{
	REQUIRE_MODULE();
	REQUIRE_PMU();
	bool has_window = set_window("1:60");
	int in_kernel = check_no_kernel(_metadata, 0) + check_no_kernel(_metadata, usual_precise());

	set_window("0:0");
	if (has_window)
		EXPECT_GT(in_kernel, 10);
}

TEST(kernel_samples_have_both_sides)
{
	REQUIRE_MODULE();
	struct unskew_config config = usual_config(usual_precise());
	const struct unskew_sample *sample;
	int rooted = 0, in_kernel = 0;
	struct probe probe;

	config.flags |= UNSKEW_CONFIG_KERNEL | UNSKEW_CONFIG_FP;
	config.period = kernel_period(config.period);
	probe_self(&probe, &config);
	probe_run(&probe, make_system_calls, SAMPLES);
	probe_stop(&probe);
	while ((sample = probe_next(&probe))) {
		const struct unskew_chain *resumed = &sample->chains[UNSKEW_CHAIN_KERNEL_RESUMED];
		const struct unskew_chain *chain =
			resumed->stop ? resumed : &sample->chains[UNSKEW_CHAIN_KERNEL_PMI];
		const struct unskew_link *links = span_of(sample, chain->links);
		const struct unskew_stack *stack = &sample->kernel_stack;
		u64 slot = chain->links.nr ? links[0].sp - 8 - stack->base : 0;

		if (!(sample->flags & UNSKEW_SAMPLE_PMI_IN_KERNEL))
			continue;
		in_kernel++;
		EXPECT_TRUE(is_kernel_address(VALUE(sample->pmi, IP)));
		EXPECT_LT(AT(__builtin_frame_address(0)) - VALUE(sample->user, SP), 16384);
		for (int reg = 0; reg < UNSKEW_NR_REGS; reg++)
			EXPECT_FALSE(looks_like_kernel_pointer(sample->user.value[reg]));
		EXPECT_NE(UNSKEW_STOP_ABSENT, sample->chains[UNSKEW_CHAIN_KERNEL_FP].stop);
		if (chain->stop != UNSKEW_STOP_ROOT || !chain->links.nr || links[0].flags ||
		    slot >= stack->bytes.nr)
			continue;
		rooted++;
		EXPECT_EQ(links[0].ip, load_u64((const u8 *)span_of(sample, stack->bytes) + slot));
	}
	EXPECT_GT(in_kernel, SAMPLES / 4);
	EXPECT_GT(rooted, in_kernel / 8);
}

TEST_HARNESS_MAIN
