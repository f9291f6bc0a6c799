// SPDX-License-Identifier: GPL-2.0-only
/* The options of 'unskew record', its messages, and how a recording ends, whatever the CPU. */
#include <sys/stat.h>

#include "probe.h"
#include "recording.h"

#include "harness.h"

static u32 kept_regs(const char *options)
{
	struct recording recording = record_with("-c 100003 %s -- @/spin 10", options);
	u32 regs = 0;

	must(!recording.status && count_records(&recording, RECORD_SAMPLE), recording.messages);
	for_each_record(record, recording, RECORD_SAMPLE)
		regs |= record->sample.pmi.valid | record->sample.pebs.valid;
	return regs;
}

TEST(user_regs_add_to_what_unwinding_needs)
{
	REQUIRE_MODULE();
	EXPECT_EQ(BIT(NR_REGS) - 1, kept_regs("--user-regs ax"));
	EXPECT_EQ(BIT(REG_IP) | BIT(REG_SP) | BIT(REG_BP) | BIT(REG_AX),
		  kept_regs("--user-regs ax --stack-size 0 --fp"));
	EXPECT_EQ(BIT(REG_AX) | BIT(REG_9), kept_regs("--user-regs 'RAX, r9' --stack-size 0"));
}

TEST(it_passes_on_the_status_sums_up_and_keeps_the_old_file)
{
	REQUIRE_MODULE();
	struct recording recording;
	g_autofree char *summary = NULL;
	struct stat file, old;

	ASSERT_TRUE(g_file_set_contents("kept.usk", "precious", -1, NULL));
	ASSERT_EQ(0, symlink("kept.usk", "link"));
	setenv("UNSKEW_LABEL", "a label", 1);
	recording = record_with("-c 20011 -o kept.usk -- sh -c 'mv link " CAPTURE "; exit 7'");
	EXPECT_EQ(7, recording.status);
	ASSERT_EQ(0, stat("kept.usk", &file) || stat("kept.usk.old", &old));
	EXPECT_EQ(0600, file.st_mode & 0777);
	EXPECT_EQ(strlen("precious"), old.st_size);
	EXPECT_STREQ("a label", recording.reader->info.label);
	summary = g_strdup_printf("^unskew: sampling (.*\n)+unskew: %u samples of .*, %" PRIu64
				  " lost, throttled \\d+ times, %jd bytes in kept.usk\n$",
				  count_records(&recording, RECORD_SAMPLE),
				  recording.losses[LOSS_SAMPLES], (intmax_t)file.st_size);
	EXPECT_SAYS(recording, summary);
}

TEST(each_refusal_is_one_line_with_its_cure)
{
	REQUIRE_MODULE();
	const struct {
		const char *before, *arguments, *pattern;
	} cases[] = {
		{ "setpriv --bounding-set -perfmon,-sys_admin", "true",
		  "no permission.*CAP_PERFMON" },
		{ "", "-e cpu-clock:pp true", "no precise levels; drop the p" },
		{ "", "-p 2147483647", "no process 2147483647; " },
		{ "", "-C 8000", "no CPU 8000; " },
		{ "", "-- ./absent", "cannot run './absent'.*PATH" },
		{ "", "-o absent/file true", "cannot create absent/file.*-o" },
		{ "", "-o /dev/full true", "No space left.*make room" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct recording recording =
			finish_recording(start_recorder(cases[i].before, "%s", cases[i].arguments));

		EXPECT_EQ(1, recording.status);
		EXPECT_EQ(NULL, recording.reader);
		EXPECT_SAYS(recording, "\\Aunskew: .*\n\\z");
		EXPECT_SAYS(recording, cases[i].pattern);
	}
}

TEST(ctrl_c_finishes_the_file_and_ends_the_command)
{
	REQUIRE_MODULE();
	pid_t recorder = start_recorder("", "-c 100003 -- @/spin 30000 naps");
	struct recording recording = interrupt_when(has_samples, recorder);

	EXPECT_EQ(128 + SIGTERM, recording.status);
	EXPECT_EQ(0, recording.reader->warnings->len);
	EXPECT_SAYS(recording, "[1-9]\\d* samples");
}

TEST(kill_9_leaves_a_capture_that_decodes)
{
	REQUIRE_MODULE();
	pid_t recorder = start_recorder("", "-c 100003 -- @/spin 30000 naps");
	struct recording recording;

	await_capture(has_samples);
	kill(recorder, SIGKILL);
	recording = finish_recording(recorder);
	ASSERT_GT(count_records(&recording, RECORD_SAMPLE), 0);
	kill(find_mapping(&recording, 0, "/spin")->pid, SIGKILL);
	ASSERT_EQ(1, recording.reader->warnings->len);
	EXPECT_NE(NULL, strstr(recording.reader->warnings->pdata[0], "unfinished"));
}

TEST(a_full_disk_ends_the_recording)
{
	REQUIRE_MODULE();
	struct recording recording = finish_recording(
		start_recorder("prlimit --fsize=8192", "-c 20011 -- @/spin 20000 naps"));

	EXPECT_EQ(1, recording.status);
	EXPECT_SAYS(recording, "cannot write the capture.*still decodes");
	EXPECT_NE(NULL, find_binary(&recording, "[vdso]"));
}

TEST_HARNESS_MAIN
