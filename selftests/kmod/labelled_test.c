// SPDX-License-Identifier: GPL-2.0-only
/* Scores decoded stacks against the truth that workloads/labelled.S keeps in its registers. */
#include "recording.h"
#include "script.h"

#include "harness.h"

#define ENOUGH 150

struct score {
	unsigned int samples;
	unsigned int right;
	unsigned int exact;
	unsigned int exact_wrong;
};

static bool is_right(const struct script *script)
{
	static const char *const callers[] = { "r12", "r13", "r14" };
	json_object *regs = json_object_object_get(script->sample, "pebs") ?:
				    json_object_object_get(script->sample, "pmi");
	u64 ip = member_word(script->sample, "ip");
	size_t depth = ip >> 8 & 3;
	bool right = script_depth(script) == depth + 1 &&
		     member_is(script->sample, "end", "root") &&
		     member_word(script_frame(script, 0), "ip") == ip;

	for (size_t i = 0; right && i < depth; i++)
		right = member_word(script_frame(script, depth - i), "ip") ==
			member_word(regs, callers[i]);
	return right;
}

static struct score score_view(const char *method)
{
	struct score score = {};

	for (struct script script = script_open(method); script_next(&script);) {
		bool right = is_right(&script),
		     exact = member_is(script.sample, "verdict", "exact");

		score.samples++;
		score.right += right;
		score.exact += exact;
		score.exact_wrong += exact && !right;
		if (exact && !right)
			fprintf(stderr, "# exact, but wrong: %s", script.line);
	}
	return score;
}

/* The run grows until it has enough samples, however fast the CPU is. */
static struct score record_and_score(int precise)
{
	unsigned int rounds = 20000;
	const char *event = unskew_machine_max_precise() < 0 ? "cpu-clock" : "cycles";
	struct recording recording;

	do {
		recording = record_with("-e %s:u%.*s -c %d -- @/labelled %u", event, precise, "ppp",
					PROBE_PERIOD, rounds);
		must(!recording.status, recording.messages);
		rounds *= 2;
	} while (count_records(&recording, RECORD_SAMPLE) < ENOUGH);
	return score_view("best");
}

static void check_level(struct __test_metadata *_metadata, int precise)
{
	struct score best = record_and_score(precise);

	TH_LOG("precise %d: %u samples, %u right, %u exact, %u exact but wrong", precise,
	       best.samples, best.right, best.exact, best.exact_wrong);
	EXPECT_GE(best.samples, ENOUGH);
	EXPECT_EQ(0, best.exact_wrong);
	EXPECT_GE(best.right, best.samples * 99 / 100);
	EXPECT_GE(best.exact, best.samples * 9 / 10);
}

TEST(stacks_are_right_at_precise_0)
{
	REQUIRE_MODULE();
	check_level(_metadata, 0);
}

TEST(stacks_are_right_at_precise_1)
{
	REQUIRE_MODULE();
	REQUIRE_PEBS(1);
	check_level(_metadata, 1);
}

TEST(stacks_are_right_at_precise_2_where_the_naive_view_fails)
{
	REQUIRE_MODULE();
	REQUIRE_PEBS(2);
	struct score naive;

	check_level(_metadata, 2);
	naive = score_view("naive");
	TH_LOG("the naive view: %u right", naive.right);
	EXPECT_LT(naive.right, naive.samples * 99 / 100);
}

TEST(stacks_are_right_at_precise_3)
{
	REQUIRE_MODULE();
	REQUIRE_PEBS(3);
	check_level(_metadata, 3);
}

TEST_HARNESS_MAIN
