// SPDX-License-Identifier: GPL-2.0-only
/* What 'unskew record' samples, for each kind of target. */
#include <pthread.h>
#include <sys/mman.h>

#include "probe.h"
#include "recording.h"

#include "harness.h"

#define NR_THREADS 12
#define FAST "-c 100003 "
/* The recorder starts this once it is sampling, and ends it when its targets have exited. */
#define SIGNAL_START " -- sh -c ': >sampling; exec sleep 3600'"

/* Every sample's IP must lie in a mapping that came before it, of its process or its parent. */
static unsigned int count_unmapped(const struct recording *recording)
{
	unsigned int unmapped = 0;

	for_each_record(sample, *recording, RECORD_SAMPLE) {
		bool mapped = false;

		for_each_record(map, *recording, RECORD_MAPPING)
			mapped |= map->time <= sample->time &&
				  sample->sample.ip - map->mapping.start < map->mapping.size;
		unmapped += !mapped;
	}
	return unmapped;
}

TEST(a_command_is_sampled_with_its_threads_and_children)
{
	REQUIRE_MODULE();
	struct recording recording = record_with(FAST "-- @/spin 100 family");
	const struct record *program = find_mapping(&recording, 0, "/spin");

	ASSERT_EQ(0, recording.status);
	ASSERT_NE(NULL, program);
	EXPECT_EQ(MAX_BUILD_ID, program->mapping.build_id.size);
	EXPECT_GT(count_samples(&recording, program->pid), 0);
	EXPECT_EQ(2, count_records(&recording, RECORD_FORK));
	for_each_record(record, recording, RECORD_FORK)
		EXPECT_GT(count_samples(&recording, record->tid), 0);
	EXPECT_EQ(0, count_unmapped(&recording));
	EXPECT_EQ(0, memcmp(&find_binary(&recording, "[vdso]")->binary.build_id,
			    &find_mapping(&recording, 0, "[vdso]")->mapping.build_id,
			    sizeof(struct build_id)));
	EXPECT_EQ(1, count_records(&recording, RECORD_BINARY));
}

struct crowd {
	pid_t tids[NR_THREADS];
	int started;
	bool go;
};

static void *crowd_member(void *shared)
{
	struct crowd *crowd = shared;

	crowd->tids[__atomic_fetch_add(&crowd->started, 1, __ATOMIC_SEQ_CST)] = gettid();
	while (!__atomic_load_n(&crowd->go, __ATOMIC_SEQ_CST))
		usleep(100000);
	for (int i = 0; i < 10; i++)
		spin_briefly();
	return NULL;
}

/* Starts threads all through the time that a recorder takes to attach; then each does the same work. */
static pid_t start_crowd(struct crowd **shared, useconds_t interval)
{
	struct crowd *crowd = mmap(NULL, sizeof(*crowd), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_t threads[NR_THREADS];
	pid_t child = fork();

	*shared = crowd;
	if (child)
		return child;
	for (int i = 0; i < NR_THREADS; i++, usleep(interval))
		must(!pthread_create(&threads[i], NULL, crowd_member, crowd), "pthread_create");
	for (int i = 0; i < NR_THREADS; i++)
		pthread_join(threads[i], NULL);
	_exit(0);
}

static void release_crowd(struct crowd *crowd)
{
	while (unlink("sampling"))
		usleep(50000);
	while (__atomic_load_n(&crowd->started, __ATOMIC_SEQ_CST) < NR_THREADS)
		usleep(50000);
	__atomic_store_n(&crowd->go, true, __ATOMIC_SEQ_CST);
}

TEST(each_thread_of_a_process_is_sampled_once)
{
	REQUIRE_MODULE();
	REQUIRE_PMU();
	unsigned int fewest = UINT_MAX, most = 0;
	struct recording recording;
	struct crowd *crowd;
	pid_t target = start_crowd(&crowd, 40000);
	pid_t recorder = start_recorder(
		"", "-e instructions:u --stack-size 0 -c 20011 -p %d" SIGNAL_START, target);

	release_crowd(crowd);
	recording = finish_recording(recorder);
	ASSERT_EQ(128 + SIGTERM, recording.status);
	for (int i = 0; i < NR_THREADS; i++) {
		fewest = MIN(fewest, count_samples(&recording, crowd->tids[i]));
		most = MAX(most, count_samples(&recording, crowd->tids[i]));
	}
	TH_LOG("%u to %u samples a thread", fewest, most);
	EXPECT_GT(fewest, 20);
	/* perf swaps inherited counters at a switch between threads, which moves a few samples. */
	EXPECT_LT(most, fewest * 7 / 4);
	EXPECT_EQ(0, count_unmapped(&recording));
	EXPECT_EQ(MAX_BUILD_ID, find_mapping(&recording, target, "libc")->mapping.build_id.size);
}

TEST(a_chosen_thread_is_sampled_alone)
{
	REQUIRE_MODULE();
	struct recording recording;
	struct crowd *crowd;
	pid_t recorder;

	start_crowd(&crowd, 0);
	while (!__atomic_load_n(&crowd->tids[3], __ATOMIC_SEQ_CST))
		usleep(10000);
	recorder = start_recorder("", "-c 20011 -t %d" SIGNAL_START, crowd->tids[3]);
	release_crowd(crowd);
	recording = finish_recording(recorder);
	ASSERT_EQ(128 + SIGTERM, recording.status);
	EXPECT_GT(count_samples(&recording, crowd->tids[3]), 0);
	EXPECT_EQ(count_records(&recording, RECORD_SAMPLE),
		  count_samples(&recording, crowd->tids[3]));
	EXPECT_EQ(0, count_unmapped(&recording));
}

static bool has_sampled_spin(const struct recording *recording)
{
	const struct record *program = find_mapping(recording, 0, "/spin");

	for_each_record(record, *recording, RECORD_SAMPLE) {
		if (program && record->pid == program->pid && record->cpu == 1)
			return true;
	}
	return false;
}

TEST(only_the_chosen_cpus_are_sampled)
{
	REQUIRE_MODULE();
	REQUIRE_TWO_CPUS();
	pid_t inside = start_program("taskset 2 @/spin 30000 naps", NULL);
	struct recording recording;

	pin_to(0);
	recording =
		interrupt_when(has_sampled_spin, start_recorder("", "-e cpu-clock:u -F 2000 -C 1"));
	end_child(inside);
	ASSERT_EQ(0, recording.status);
	EXPECT_GT(count_samples(&recording, inside), 0);
	for_each_record(record, recording, RECORD_SAMPLE) {
		EXPECT_EQ(1, record->cpu);
		EXPECT_EQ(500000, record->sample.period);
	}
}

TEST(a_cpu_that_comes_online_is_sampled_too)
{
	REQUIRE_MODULE();
	REQUIRE_TWO_CPUS();
	REQUIRE(set_online(1, false), "CPU 1 cannot go offline");
	struct recording recording = interrupt_when(
		has_sampled_spin,
		start_recorder(
			"",
			"-c 1000003 --stack-size 0 -a -- sh -c 'echo 1 >/sys/devices/system/cpu/cpu1/online; exec taskset 2 \"$0\" 100000 naps' @/spin"));

	ASSERT_TRUE(set_online(1, true));
	ASSERT_EQ(128 + SIGTERM, recording.status);
	EXPECT_NE(NULL, find_mapping(&recording, getpid(), "targets_test"));
	EXPECT_EQ(0, recording.losses[LOSS_SAMPLES]);
}

TEST(pids_are_the_recorders_own)
{
	REQUIRE_MODULE();
	struct recording recording = finish_recording(
		start_recorder("unshare --pid --fork --mount-proc", FAST "-- @/spin 30"));

	ASSERT_EQ(0, recording.status);
	EXPECT_NE(NULL, find_mapping(&recording, 2, "/spin"));
	EXPECT_GT(count_samples(&recording, 2), 0);
	EXPECT_EQ(count_records(&recording, RECORD_SAMPLE), count_samples(&recording, 2));
}

TEST(a_deleted_program_in_another_mount_namespace_is_stored)
{
	REQUIRE_MODULE();
	pid_t target = start_program(
		"unshare --mount sh -c 'mkdir -p m; mount -t tmpfs none m; cp \"$0\" m/gone; exec 3<m/gone; rm m/gone; : >ready; exec /proc/self/fd/3 30000 naps' @/spin",
		NULL);
	const struct record *mapping, *binary;
	struct recording recording;

	while (unlink("ready"))
		usleep(50000);
	recording = interrupt_when(has_samples, start_recorder("", FAST "-p %d", target));
	end_child(target);
	EXPECT_EQ(0, recording.status);
	mapping = find_mapping(&recording, target, "/m/gone");
	binary = find_binary(&recording, "/m/gone");
	ASSERT_TRUE(mapping && binary);
	EXPECT_EQ(MAX_BUILD_ID, mapping->mapping.build_id.size);
	EXPECT_EQ(0, memcmp(&mapping->mapping.build_id, &binary->binary.build_id,
			    sizeof(struct build_id)));
	EXPECT_EQ(0, recording.reader->warnings->len);
}

TEST(a_32_bit_task_is_marked_and_walked)
{
	REQUIRE_MODULE();
	struct recording recording = record_with("-c 20011 --fp --embed -- @/spin32");
	unsigned int walked = 0;

	REQUIRE(!strstr(recording.messages, "Exec format"), "the kernel runs no 32-bit programs");
	ASSERT_EQ(0, recording.status);
	for_each_record(record, recording, RECORD_SAMPLE) {
		const struct chain *chain = &record->sample.chains[CHAIN_USER_FP];

		EXPECT_TRUE(record->sample.flags & SAMPLE_32BIT);
		walked += chain->stop == CHAIN_ROOT && chain->nr == 1 &&
			  record->sample.ip - chain->links[0].ip < 32;
	}
	EXPECT_GT(walked, count_records(&recording, RECORD_SAMPLE) / 2);
	EXPECT_NE(NULL, find_binary(&recording, "/spin32"));
	EXPECT_NE(NULL, find_mapping(&recording, 0, "[vdso32]"));
}

static bool has_code_at(const struct recording *recording, u64 address, u64 time)
{
	for_each_record(record, *recording, RECORD_CODE) {
		if (record->time <= time && address - record->code.address < record->code.size)
			return true;
	}
	return false;
}

TEST(kernel_samples_bring_symbols_and_code)
{
	REQUIRE_MODULE();
	const char *event = unskew_machine_max_precise() < 0 ? "cpu-clock:k" : "cycles:k";
	struct recording recording = record_with("-e %s -c %" PRIu64 " -- @/spin 100 syscalls",
						 event, kernel_period(100003));
	unsigned int checked = 0;

	ASSERT_EQ(0, recording.status);
	/* The kernel's own, and the modules'. */
	EXPECT_EQ(2, count_records(&recording, RECORD_SYMBOLS));
	EXPECT_NE(NULL, find_mapping(&recording, KERNEL_PID, "[unskew]"));
	EXPECT_NE(NULL, find_mapping(&recording, KERNEL_PID, "[kernel.kallsyms]"));
	REQUIRE(!strstr(recording.messages, "kcore"), "/proc/kcore cannot be read");
	for_each_record(record, recording, RECORD_SAMPLE) {
		const struct chain *chain = &record->sample.chains[CHAIN_KERNEL_PMI];

		if (!chain->nr || !is_kernel_address(record->sample.ip))
			continue;
		checked++;
		EXPECT_TRUE(has_code_at(&recording, record->sample.ip, record->time));
		EXPECT_TRUE(has_code_at(&recording, chain->links[0].ip - 1, record->time));
	}
	EXPECT_GT(checked, 5);
}

TEST_HARNESS_MAIN
