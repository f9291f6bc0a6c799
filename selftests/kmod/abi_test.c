// SPDX-License-Identifier: GPL-2.0-only
/* The device's requests, mappings and limits, and who may use them. */
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "probe.h"
#include "recorder/sysfs.h"

#include "harness.h"

#define RESIZED(command, size) (((command) & ~IOCSIZE_MASK) | (size) << IOCSIZE_SHIFT)

static int map_errno(int fd, size_t size, int protection, int flags, u64 offset)
{
	return ERRNO_OF(mmap(NULL, size, protection, flags, fd, offset));
}

static int poll_now(int fd)
{
	struct pollfd wanted = { fd, POLLIN, 0 };

	poll(&wanted, 1, 0);
	return wanted.revents;
}

static long locked_kib(void)
{
	g_autofree char *status = unskew_sysfs_text("/proc/self/status");

	return strtol(strstr(status, "VmLck:") + strlen("VmLck:"), NULL, 10);
}

TEST(structs_can_grow_and_shrink)
{
	REQUIRE_MODULE();
	struct {
		struct unskew_config known;
		u64 later;
	} config = { usual_config(0), 1 };
	u32 info[6] = { 9, 9, 9, 9, 9, 9 };
	int fd = open_device();

	ASSERT_EQ(0, ioctl(fd, RESIZED(UNSKEW_IOC_INFO, sizeof(u32)), info));
	EXPECT_EQ(UNSKEW_ABI_VERSION, info[0]);
	EXPECT_EQ(9, info[1]);
	ASSERT_EQ(0, ioctl(fd, RESIZED(UNSKEW_IOC_INFO, sizeof(info)), info));
	EXPECT_EQ(0, info[5]);

	EXPECT_EQ(E2BIG,
		  ERRNO_OF(ioctl(fd, RESIZED(UNSKEW_IOC_CONFIGURE, sizeof(config)), &config)));
	config.later = 0;
	EXPECT_EQ(0, ioctl(fd, RESIZED(UNSKEW_IOC_CONFIGURE, sizeof(config)), &config));
	EXPECT_EQ(EBUSY, ERRNO_OF(ioctl(fd, UNSKEW_IOC_CONFIGURE, &config)));
	EXPECT_EQ(EFAULT, ERRNO_OF(ioctl(fd, UNSKEW_IOC_STATS, NULL)));
	EXPECT_EQ(ENOTTY, ERRNO_OF(ioctl(fd, _IO(UNSKEW_IOC_TYPE, 0x7f))));
}

TEST(bad_configurations_are_refused)
{
	REQUIRE_MODULE();
	const u32 user = UNSKEW_CONFIG_USER;
	const struct unskew_config bad[] = {
		{ .period = 0, .flags = user },
		{ .period = 1ULL << 63, .flags = user },
		{ .period = UNSKEW_MAX_FREQUENCY + 1, .flags = user | UNSKEW_CONFIG_FREQUENCY },
		{ .period = 1 },
		{ .period = 1, .flags = user | 1U << 31 },
		{ .period = 1, .flags = user | UNSKEW_CONFIG_FP },
		{ .period = 1, .flags = user | UNSKEW_CONFIG_CALLCHAIN },
		{ .period = 1, .flags = user | UNSKEW_CONFIG_DATA, .precise = 2 },
		{ .period = 1, .flags = user | UNSKEW_CONFIG_FULL | UNSKEW_CONFIG_DATA },
		{ .period = 1, .flags = user, .precise = 4 },
		{ .period = 1, .flags = user, .lbr = 3 },
		{ .period = 1, .flags = UNSKEW_CONFIG_KERNEL, .lbr = UNSKEW_LBR_CALL_STACK },
		{ .period = 1, .flags = user, .user_regs = UNSKEW_ALL_REGS + 1 },
		{ .period = 1, .flags = user, .stack_size = UNSKEW_MAX_STACK_SIZE + 1 },
	};
	struct unskew_counter_request counter = usual_counter(gettid(), -1);
	int fd = open_device();

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(EINVAL, ERRNO_OF(ioctl(fd, UNSKEW_IOC_CONFIGURE, &bad[i])));
	EXPECT_EQ(EINVAL, ERRNO_OF(ioctl(fd, UNSKEW_IOC_START)));
	EXPECT_EQ(EINVAL, ERRNO_OF(ioctl(fd, UNSKEW_IOC_ADD_COUNTER, &counter)));
}

TEST(bad_rings_and_counters_are_refused)
{
	REQUIRE_MODULE();
	const struct {
		int code;
		struct unskew_ring_request request;
	} rings[] = {
		{ EINVAL, { .size = 2048 } },
		{ EINVAL, { .size = 3 * 4096 } },
		{ EINVAL, { .size = 2 * UNSKEW_MAX_RING_SIZE } },
		{ EINVAL, { .size = 4096, .wakeup = 4096 } },
		{ EINVAL, { .size = 4096, .reserved = 1 } },
		{ ENXIO, { .size = 4096, .cpu = module_info().nr_cpus } },
		{ EEXIST, { .size = 4096 } },
	};
	struct {
		int code;
		struct unskew_counter_request request;
	} counters[] = {
		{ EINVAL, usual_counter(-1, -1) },
		{ EINVAL, usual_counter(gettid(), 0) },
		{ EINVAL, { PERF_TYPE_SOFTWARE, UNSKEW_COUNTER_INHERIT, -1, 0 } },
		{ EINVAL, { PERF_TYPE_SOFTWARE, 0, -1, 0, .helper = 1 } },
		{ ENXIO, usual_counter(-1, -2) },
		{ ESRCH, usual_counter(INT32_MAX, -1) },
		{ EEXIST, usual_counter(gettid(), -1) },
		{ EOPNOTSUPP, { PERF_TYPE_TRACEPOINT, 0, -1, 0 } },
		{ EOPNOTSUPP, { PERF_TYPE_SOFTWARE, 0, -1, 0, PERF_COUNT_SW_PAGE_FAULTS } },
	};
	struct unskew_config config = usual_config(0);
	struct probe probe;

	probe_self(&probe, &config);
	for (size_t i = 0; i < ARRAY_SIZE(rings); i++)
		EXPECT_EQ(rings[i].code,
			  ERRNO_OF(ioctl(probe.fd, UNSKEW_IOC_ADD_RING, &rings[i].request)));
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		EXPECT_EQ(counters[i].code,
			  ERRNO_OF(ioctl(probe.fd, UNSKEW_IOC_ADD_COUNTER, &counters[i].request)));
}

TEST(data_is_read_only_and_appears_twice)
{
	REQUIRE_MODULE();
	const size_t size = PROBE_RING_SIZE, data = UNSKEW_MMAP_DATA(0);
	struct unskew_config config = usual_config(0);
	struct probe probe;

	probe_self(&probe, &config);
	probe_run(&probe, spin_briefly, 3);
	probe_stop(&probe);
	ASSERT_NE(NULL, probe_next(&probe));
	EXPECT_EQ(0, memcmp(probe.ring.data, probe.ring.data + size, probe.ring.head));
	EXPECT_EQ(EACCES, ERRNO_OF(mprotect((void *)probe.ring.data, 2 * size, PROT_WRITE)));
	EXPECT_EQ(EPERM, map_errno(probe.fd, 2 * size, PROT_WRITE, MAP_SHARED, data));
	EXPECT_EQ(EINVAL, map_errno(probe.fd, 2 * size, PROT_READ, MAP_PRIVATE, data));
	EXPECT_EQ(EINVAL, map_errno(probe.fd, 3 * size, PROT_READ, MAP_SHARED, data));
	EXPECT_EQ(EINVAL, map_errno(probe.fd, 8192, PROT_READ, MAP_SHARED, UNSKEW_MMAP_CONTROL(0)));
	EXPECT_EQ(ENXIO, map_errno(probe.fd, 4096, PROT_READ, MAP_SHARED, UNSKEW_MMAP_CONTROL(1)));
}

TEST(samples_flow_only_between_start_and_stop)
{
	REQUIRE_MODULE();
	struct unskew_counter_request counter = usual_counter(gettid(), -1);
	struct unskew_config config = usual_config(0);
	struct unskew_stats stats;
	struct probe probe;
	u64 seen = 0;

	probe_open(&probe, &config, PROBE_RING_SIZE);
	ASSERT_EQ(0, ioctl(probe.fd, UNSKEW_IOC_ADD_COUNTER, &counter));
	spin_briefly();
	EXPECT_EQ(0, probe_stats(&probe).delivered);

	ASSERT_EQ(0, ioctl(probe.fd, UNSKEW_IOC_START));
	probe_run(&probe, spin_briefly, 20);
	probe_stop(&probe);
	stats = probe_stats(&probe);
	spin_briefly();
	for (const struct unskew_sample *sample; (sample = probe_next(&probe)); seen++) {
		EXPECT_EQ(sizeof(*sample), sample->fixed_size);
		EXPECT_EQ(getpid(), sample->pid);
		EXPECT_EQ(config.period, sample->period);
		EXPECT_LT(sample->time, stats.time);
	}
	EXPECT_EQ(stats.delivered, seen);
	EXPECT_GE(seen, 20);
}

TEST(a_full_ring_counts_its_losses_and_recovers)
{
	REQUIRE_MODULE();
	struct unskew_config config = usual_config(0);
	const u64 fit = UNSKEW_PAGE_SIZE / sizeof(struct unskew_sample);
	struct probe probe;

	config.stack_size = 0;
	probe_open(&probe, &config, UNSKEW_PAGE_SIZE);
	EXPECT_EQ(0, poll_now(probe.fd));
	probe_add(&probe, usual_counter(gettid(), -1));
	for (u64 round = 1; round <= 3; round++) {
		ASSERT_EQ(0, ioctl(probe.fd, UNSKEW_IOC_START));
		probe_run(&probe, spin_briefly, 20);
		probe_stop(&probe);
		EXPECT_EQ(round * fit, probe_stats(&probe).delivered);
		EXPECT_GE(probe_stats(&probe).lost, round * (20 - fit));
		EXPECT_EQ(POLLIN, poll_now(probe.fd));
		for (const struct unskew_sample *sample; (sample = probe_next(&probe));)
			EXPECT_EQ(gettid(), sample->tid);
		EXPECT_EQ(0, poll_now(probe.fd));
	}
}

TEST(a_sample_wakes_the_reader)
{
	REQUIRE_MODULE();
	struct unskew_config config = usual_config(0);
	struct pollfd wanted = { .events = POLLIN };
	struct probe probe;
	pid_t child = fork();

	if (!child) {
		for (pin_to(0), usleep(200000);;)
			spin_briefly();
	}
	probe_open(&probe, &config, 256U << 10);
	probe_add(&probe, usual_counter(child, -1));
	wanted.fd = probe.fd;
	/* With a limit of its own, poll() would look again at the end, and pass without a wake-up. */
	EXPECT_EQ(1, poll(&wanted, 1, -1));
	kill(child, SIGKILL);
}

TEST(no_capability_no_session)
{
	REQUIRE_MODULE();
	struct unskew_config config = usual_config(0);
	struct unskew_stats stats = { .cpu = -1 };
	struct probe probe;
	pid_t child;

	probe_self(&probe, &config);
	child = fork();
	if (!child)
		_exit(ERRNO_OF(msync((void *)probe.ring.data, UNSKEW_PAGE_SIZE, MS_ASYNC)));
	EXPECT_EQ(ENOMEM, status_of(child)); /* a child does not inherit the ring */

	drop_capabilities();
	EXPECT_EQ(EACCES, ERRNO_OF(open(UNSKEW_DEVICE, O_RDWR)));
	EXPECT_EQ(EACCES, ERRNO_OF(ioctl(probe.fd, UNSKEW_IOC_START)));
	EXPECT_EQ(EACCES, ERRNO_OF(ioctl(probe.fd, UNSKEW_IOC_STATS, &stats)));
	EXPECT_EQ(EACCES, map_errno(probe.fd, 4096, PROT_READ, MAP_SHARED, UNSKEW_MMAP_CONTROL(0)));
	EXPECT_EQ(POLLERR, poll_now(probe.fd));
}

TEST(rings_are_charged_as_locked_memory)
{
	REQUIRE_MODULE();
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct only_perfmon[_LINUX_CAPABILITY_U32S_3] = {};
	struct unskew_ring_request ring = { .size = 128U << 10 };
	struct rlimit limit = { 100U << 10, 100U << 10 };
	int fd;

	only_perfmon[CAP_TO_INDEX(CAP_PERFMON)].effective = CAP_TO_MASK(CAP_PERFMON);
	only_perfmon[CAP_TO_INDEX(CAP_PERFMON)].permitted = CAP_TO_MASK(CAP_PERFMON);
	ASSERT_EQ(0, setrlimit(RLIMIT_MEMLOCK, &limit));
	ASSERT_EQ(0, syscall(SYS_capset, &header, only_perfmon));

	fd = open_device();
	EXPECT_EQ(ENOMEM, ERRNO_OF(ioctl(fd, UNSKEW_IOC_ADD_RING, &ring)));
	ring.size /= 2;
	EXPECT_EQ(0, ioctl(fd, UNSKEW_IOC_ADD_RING, &ring));
	EXPECT_EQ(64 + 4, locked_kib());
	close(fd);
	EXPECT_EQ(0, locked_kib());
}

static bool reader_works(const char *name)
{
	g_autofree char *command = g_strdup_printf("'%s' %u", workload_path(name), usual_precise());
	g_autofree char *output = NULL;
	int status;

	pin_to(0);
	return g_spawn_command_line_sync(command, &output, NULL, &status, NULL) && !status &&
	       g_regex_match_simple(
		       "\\A(event \\w{6,12} pebs \\w+ pmi \\w{6,12} stack [1-9]\\d+\n){10}\\z",
		       output, 0, 0);
}

TEST(the_example_reader_works)
{
	REQUIRE_MODULE();
	REQUIRE_PMU();
	EXPECT_TRUE(reader_works("ring-reader"));
}

TEST(a_reader_built_for_the_first_release_works)
{
	REQUIRE_MODULE();
	REQUIRE_PMU();
	EXPECT_TRUE(reader_works("ring-reader-abi-1"));
}

TEST_HARNESS_MAIN
