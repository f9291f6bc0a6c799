// SPDX-License-Identifier: GPL-2.0-only
/* The stack copy and the frame-pointer walk, on stacks made by hand. */
#include <pthread.h>
#include <sys/mman.h>

#include "loops.h"
#include "probe.h"

#include "harness.h"

#define PAGE UNSKEW_PAGE_SIZE
#define PATTERN_SIZE 251
#define CODE ((uintptr_t)spin_loop)

extern void *__libc_stack_end;

static const void *wanted_sp;
static u64 wanted_bp;

static void spin_as_wanted(void)
{
	spin_with(wanted_sp, wanted_bp);
}

/* Returns a sample that was taken with these values in SP and BP. */
static const struct unskew_sample *sample_with(struct probe *probe, const void *sp, u64 bp)
{
	const struct unskew_sample *sample;

	wanted_sp = sp;
	wanted_bp = bp;
	for (;;) {
		while (probe_next(probe))
			continue;
		must(!ioctl(probe->fd, UNSKEW_IOC_START), "START");
		probe_run(probe, spin_as_wanted, 1);
		probe_stop(probe);
		while ((sample = probe_next(probe))) {
			if (is_in_spin(sample) && (!sample->pebs.valid || sample->ip - CODE < 4))
				return sample;
		}
	}
}

static void start(struct probe *probe, u32 stack_size, u32 max_frame)
{
	struct unskew_config config = usual_config(usual_precise());

	config.flags |= UNSKEW_CONFIG_FP;
	config.stack_size = stack_size;
	config.fp_max_frame = max_frame;
	probe_self(probe, &config);
}

/* Static, and so far below the real stack and the thread's control block. */
static u8 area[300 * PAGE] __attribute__((aligned(PAGE)));

TEST(the_copy_ends_at_the_top_of_the_first_stack)
{
	REQUIRE_MODULE();
	const u8 *sp = __builtin_frame_address(0);
	const struct unskew_stack *stack;
	struct probe probe;

	start(&probe, 64U << 10, 1);
	stack = &sample_with(&probe, sp, 0)->user_stack;
	EXPECT_EQ((uintptr_t)sp - UNSKEW_RED_ZONE, stack->base);
	EXPECT_EQ(UNSKEW_STACK_REACHES_TOP, stack->flags);
	EXPECT_LE(stack->base + stack->bytes.nr - (uintptr_t)__libc_stack_end, 32);
	EXPECT_EQ(0, stack->holes[0]);
}

static void *distance_to_control_block(void *unused)
{
	const struct unskew_stack *stack;
	struct probe probe;

	start(&probe, 64U << 10, 1);
	stack = &sample_with(&probe, __builtin_frame_address(0), 0)->user_stack;
	return (void *)(pthread_self() - (stack->base + stack->bytes.nr) + !stack->flags);
}

TEST(the_copy_ends_at_the_top_of_a_threads_stack)
{
	REQUIRE_MODULE();
	pthread_t thread;
	void *distance;

	ASSERT_EQ(0, pthread_create(&thread, NULL, distance_to_control_block, NULL));
	ASSERT_EQ(0, pthread_join(thread, &distance));
	EXPECT_EQ(NULL, distance);
}

TEST(an_unreadable_page_is_a_hole_and_the_limit_cuts)
{
	REQUIRE_MODULE();
	const struct unskew_sample *sample;
	const u32 limit = UNSKEW_MAX_STACK_SIZE - 3;
	const u8 *copy, *base = area + 1000;
	g_autofree u8 *expected = NULL;
	struct probe probe;

	for (size_t i = 0; i < PATTERN_SIZE; i++)
		area[i] = i + 1;
	for (size_t done = PATTERN_SIZE; done < sizeof(area); done *= 2)
		memcpy(area + done, area, MIN(done, sizeof(area) - done));
	expected = g_memdup2(base, UNSKEW_MAX_STACK_SIZE);
	ASSERT_EQ(0, mprotect(area + 2 * PAGE, PAGE, PROT_NONE));
	ASSERT_EQ(0, munmap(area + 200 * PAGE, PAGE));
	start(&probe, limit, 1);
	sample = sample_with(&probe, base + UNSKEW_RED_ZONE, 0);
	copy = span_of(sample, sample->user_stack.bytes);

	ASSERT_EQ((uintptr_t)base, sample->user_stack.base);
	ASSERT_EQ(limit, sample->user_stack.bytes.nr);
	EXPECT_EQ(0, sample->user_stack.flags);
	EXPECT_EQ(BIT(2), sample->user_stack.holes[0]);
	EXPECT_EQ(BIT(200 % 64), sample->user_stack.holes[200 / 64]);
	memset(expected + (area + 2 * PAGE - base), 0, PAGE);
	memset(expected + (area + 200 * PAGE - base), 0, PAGE);
	/* The padding after the last byte is cleared too. */
	memset(expected + limit, 0, UNSKEW_MAX_STACK_SIZE - limit);
	EXPECT_EQ(0, memcmp(expected, copy, UNSKEW_MAX_STACK_SIZE));
}

static u64 put_frame(size_t offset, u64 next, u64 ip)
{
	u64 frame[] = { next, ip };

	memcpy(area + offset, frame, sizeof(frame));
	return (uintptr_t)area + offset;
}

TEST(a_walk_says_why_it_stopped)
{
	REQUIRE_MODULE();
	const u64 base = (uintptr_t)area, next = base + 128;
	const struct {
		u64 bp, ip; /* of the second frame */
		enum unskew_stop stop;
		u32 links;
	} cases[] = {
		{ 0, CODE + 1, UNSKEW_STOP_ROOT, 2 },
		{ next + 36, CODE + 1, UNSKEW_STOP_UNALIGNED, 2 },
		{ next, CODE + 1, UNSKEW_STOP_NOT_RISING, 2 },
		{ base - 64, CODE + 1, UNSKEW_STOP_OFF_STACK, 2 },
		{ 0xffff888000000000, CODE + 1, UNSKEW_STOP_OFF_STACK, 2 },
		{ base + 5 * PAGE, CODE + 1, UNSKEW_STOP_FRAME_TOO_LARGE, 2 },
		{ base + PAGE, CODE + 1, UNSKEW_STOP_UNREADABLE, 2 },
		{ base + PAGE - 8, CODE + 1, UNSKEW_STOP_UNREADABLE, 2 },
		{ 0, 0, UNSKEW_STOP_NOT_CODE, 1 },
		{ 0, 0xffffffff81000000, UNSKEW_STOP_NOT_CODE, 1 },
	};
	struct probe probe;

	ASSERT_EQ(0, mprotect(area + PAGE, PAGE, PROT_NONE));
	start(&probe, 0, 4 * PAGE);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		u64 bp = put_frame(64, put_frame(128, cases[i].bp, cases[i].ip), CODE);
		const struct unskew_sample *sample = sample_with(&probe, area, bp);
		const struct unskew_chain *chain = &sample->chains[UNSKEW_CHAIN_USER_FP];
		const struct unskew_link *links = span_of(sample, chain->links);

		EXPECT_EQ(cases[i].stop, chain->stop);
		ASSERT_EQ(cases[i].links, chain->links.nr);
		EXPECT_EQ(CODE, links[0].ip);
		EXPECT_EQ(bp + 16, links[0].sp);
	}
}

TEST(a_walk_follows_a_few_switches_of_stacks_on_request)
{
	REQUIRE_MODULE();
	struct unskew_config config = usual_config(usual_precise());
	u64 below = put_frame(64, 0, CODE + 2), far = put_frame(9 * PAGE, below, CODE + 1);
	u64 first = put_frame(PAGE, far, CODE), loop = (uintptr_t)area + 2 * PAGE;
	const struct unskew_sample *sample;
	const struct unskew_chain *chain;
	const struct unskew_link *links;
	struct probe probe;

	config.flags |= UNSKEW_CONFIG_FP | UNSKEW_CONFIG_FP_SWITCHES;
	config.fp_max_frame = 4 * PAGE;
	probe_self(&probe, &config);
	sample = sample_with(&probe, area + PAGE, first);
	chain = &sample->chains[UNSKEW_CHAIN_USER_FP];
	links = span_of(sample, chain->links);
	EXPECT_EQ(UNSKEW_STOP_ROOT, chain->stop);
	ASSERT_EQ(3, chain->links.nr);
	for (u32 i = 0; i < 3; i++) {
		EXPECT_EQ(CODE + i, links[i].ip);
		EXPECT_EQ(i ? UNSKEW_LINK_SWITCHED : 0, links[i].flags);
	}
	EXPECT_EQ(below + 16, links[2].sp);

	sample = sample_with(&probe, area + PAGE, put_frame(2 * PAGE, loop, CODE));
	EXPECT_EQ(UNSKEW_STOP_NOT_RISING, sample->chains[UNSKEW_CHAIN_USER_FP].stop);
	EXPECT_EQ(33, sample->chains[UNSKEW_CHAIN_USER_FP].links.nr);
}

TEST(a_walk_is_bounded)
{
	REQUIRE_MODULE();
	const struct unskew_sample *sample;
	const struct unskew_chain *chain;
	const struct unskew_link *links;
	struct probe probe;
	u64 bp = 0;

	for (int frame = UNSKEW_MAX_LINKS; frame >= 0; frame--)
		bp = put_frame(16 * frame, bp, CODE + frame);
	start(&probe, 0, PAGE);
	sample = sample_with(&probe, area, bp);
	chain = &sample->chains[UNSKEW_CHAIN_USER_FP];
	links = span_of(sample, chain->links);
	EXPECT_EQ(UNSKEW_STOP_FULL, chain->stop);
	ASSERT_EQ(UNSKEW_MAX_LINKS, chain->links.nr);
	EXPECT_EQ(CODE + UNSKEW_MAX_LINKS - 1, links[UNSKEW_MAX_LINKS - 1].ip);
}

TEST_HARNESS_MAIN
