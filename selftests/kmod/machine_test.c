// SPDX-License-Identifier: GPL-2.0-only
/* What record, doctor and compare make of each kind of machine. */
#include <math.h>

#include "recorder/trial.h"
#include "recording.h"

#include "harness.h"

#define PEBS_FLAGS (UNSKEW_INFO_PEBS | UNSKEW_INFO_PEBS_REGS | UNSKEW_INFO_LBR_AT_PEBS)
#define REQUIRE_HYBRID() REQUIRE(is_hybrid(), "this CPU has one kind of core")
/* As long on each of the first two CPUs. */
#define ON_BOTH "taskset 1 sh -c '\"$0\" 150; exec taskset 2 \"$0\" 150' @/spin"

static bool is_hybrid(void)
{
	g_auto(GStrv) cores = unskew_pmu_list_cores(PMU_DIRECTORY);

	return g_strv_length(cores) > 1;
}

static unsigned int count_on_cpu(const struct recording *recording, u32 cpu)
{
	unsigned int count = 0;

	for_each_record(record, *recording, RECORD_SAMPLE)
		count += record->cpu == cpu;
	return count;
}

/* The runner asks for these, and a kernel may ignore it without a word. */
TEST(the_watchdog_and_pti_are_as_wanted)
{
	const char *watchdog = getenv("UNSKEW_TEST_WATCHDOG"), *pti = getenv("UNSKEW_TEST_PTI");

	REQUIRE(watchdog && pti, "only a guest is set up by the runner");
	g_autofree char *cpuinfo = unskew_sysfs_text("/proc/cpuinfo");

	EXPECT_EQ(*watchdog == '1', unskew_sysfs_number(-1, "/proc/sys/kernel/nmi_watchdog"));
	EXPECT_EQ(*pti == '1', g_regex_match_simple("(?m)^flags.* pti( |$)", cpuinfo, 0, 0));
}

TEST(the_module_and_doctor_describe_this_machine)
{
	REQUIRE_MODULE();
	struct recording doctor = finish_recording(start_program("unskew doctor", MESSAGES));

	EXPECT_EQ(0, doctor.status);
	EXPECT_SAYS(doctor, "module +loaded(.*\n)+recording +yes");
	REQUIRE_MODEL();
	EXPECT_SAYS(doctor, lab_model()->doctor);
	EXPECT_EQ(lab_model()->pebs_flags, module_info().flags & PEBS_FLAGS);
}

TEST(the_default_has_registers_and_counts_all_the_time_on_every_core)
{
	REQUIRE_MODULE();
	REQUIRE_TWO_CPUS();
	struct recording recording = record_with("-c 200003 -- " ON_BOTH);
	const struct event_info *event;
	g_autofree char *said = NULL;

	ASSERT_EQ(0, recording.status);
	event = info_event(&recording.reader->info, 0);
	said = g_strdup_printf(
		"\\Aunskew: sampling %s; .*\n(.*was taken, as .*\n)?.* samples of .*\n\\z",
		event->name);
	EXPECT_SAYS(recording, said);
	EXPECT_EQ(NULL, strstr(recording.messages, "of the time"));
	EXPECT_GT(recording.pmu_time.running, 250000000);
	EXPECT_GT(count_on_cpu(&recording, 0), 0);
	EXPECT_GT(count_on_cpu(&recording, 1), 0);
	for_each_record(record, recording, RECORD_SAMPLE) {
		if (!(record->sample.flags & SAMPLE_PMI_IN_KERNEL))
			EXPECT_EQ(!!event->precise, regs_has(&record->sample.pebs, REG_IP));
	}
	REQUIRE_MODEL();
	EXPECT_STREQ(lab_model()->default_event, event->name);
}

TEST(compare_takes_the_levels_that_work)
{
	REQUIRE_MODULE();
	REQUIRE_MODEL();
	const struct record_options options = { .event = "cycles:u" };
	g_autoptr(GArray) levels = g_array_new(FALSE, FALSE, sizeof(u32));
	g_autoptr(GString) digits = g_string_new(NULL);

	ASSERT_TRUE(unskew_trial_list_levels(&options, levels, NULL));
	for (unsigned int i = 0; i < levels->len; i++)
		g_string_append_printf(digits, "%u", g_array_index(levels, u32, i));
	EXPECT_STREQ(lab_model()->compared, digits->str);
}

/* Gracemont has no such event. The lab's cores count none, but the driver does schedule it. */
TEST(an_event_that_one_kind_of_core_lacks_is_recorded_on_the_other)
{
	REQUIRE_MODULE();
	REQUIRE_MODEL();
	REQUIRE_HYBRID();
	/* One task: on Linux 6.1 the time of a parent and its child drifts at each switch. */
	struct recording task =
		record_with("-e L1-dcache-load-misses:u -- taskset 1 @/spin 150 moves");
	struct recording cpus = record_with("-e L1-dcache-load-misses:u -a -- sleep 0.5");

	ASSERT_EQ(0, task.status | cpus.status);
	EXPECT_SAYS(task, "cores of cpu_atom cannot sample.*taskset");
	EXPECT_SAYS(task, "samples of .* of the time.*\n\\z");
	EXPECT_GT(task.pmu_time.running, 140000000);
	EXPECT_GT(task.pmu_time.enabled - task.pmu_time.running, 140000000);
	EXPECT_TRUE(fabs(unskew_pmu_time_share(&cpus.pmu_time) - 0.5) < 0.05);
}

TEST_HARNESS_MAIN
