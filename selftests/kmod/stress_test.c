// SPDX-License-Identifier: GPL-2.0-only
/* Abuse that must not hurt the kernel. UNSKEW_STRESS_CYCLES sets the counts; 1000 is in full. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "probe.h"
#include "recorder/sysfs.h"

#include "harness.h"

#define SMALL_RING (64U << 10)
#define NOBODY 65534
/* In full, on a debug kernel and under emulation, one of these can take a quarter of an hour. */
#define STRESS(name) TEST_F_TIMEOUT(stress, name, 3600)

FIXTURE(stress)
{
	unsigned int cycles;
	s64 module_users;
	unsigned int rings;
};

static s64 module_users(void)
{
	return unskew_sysfs_number(-1, "/sys/module/unskew/refcnt");
}

/* kmemleak does not follow these. */
static unsigned int mapped_rings(void)
{
	g_autofree char *areas = unskew_sysfs_text("/proc/vmallocinfo");
	unsigned int count = 0;

	for (const char *at = areas; at && (at = strstr(at, "[unskew] vmap")); at++)
		count++;
	return count;
}

FIXTURE_SETUP(stress)
{
	REQUIRE_MODULE();
	self->cycles = count_from("UNSKEW_STRESS_CYCLES", 20);
	self->module_users = module_users();
	self->rings = mapped_rings();
}

/* A session that outlived its users would still hold the module. */
FIXTURE_TEARDOWN(stress)
{
	EXPECT_EQ(self->module_users, module_users());
	EXPECT_EQ(self->rings, mapped_rings());
}

static struct unskew_config light_config(void)
{
	struct unskew_config config = usual_config(usual_precise());

	config.stack_size = 1024;
	return config;
}

static pid_t start_spinner(int cpu)
{
	pid_t child = fork();

	if (!child) {
		for (pin_to(cpu);;)
			spin_briefly();
	}
	return child;
}

static void nap(void)
{
	usleep(1000);
}

STRESS(a_mapping_alone_keeps_its_session_alive)
{
	struct unskew_config config = light_config();

	for (unsigned int i = 0; i < self->cycles; i++) {
		struct probe probe;

		probe_open(&probe, &config, SMALL_RING);
		probe_add(&probe, i % 2 ? usual_counter(gettid(), -1) : usual_counter(-1, 0));
		/* The mapping alone keeps the session alive. */
		close(probe.fd);
		while (!probe_next(&probe))
			spin_briefly();
		ASSERT_EQ(self->module_users + 1, module_users());
		if (!i)
			ASSERT_EQ(self->rings + 1, mapped_rings());
		unskew_ring_close(&probe.ring);
	}
}

STRESS(a_reader_that_is_stopped_and_killed_leaves_nothing_behind)
{
	struct unskew_config config = light_config();
	pid_t target = start_spinner(0);

	for (unsigned int i = 0; i < self->cycles / 10; i++) {
		pid_t reader = fork();
		struct probe probe;
		int status;

		if (!reader) {
			probe_open(&probe, &config, UNSKEW_PAGE_SIZE);
			probe_add(&probe, usual_counter(target, -1));
			probe_run(&probe, nap, 1);
			raise(SIGSTOP);
		}
		ASSERT_EQ(reader, waitpid(reader, &status, WUNTRACED));
		ASSERT_TRUE(WIFSTOPPED(status));
		usleep(20000);
		end_child(reader);
	}
	end_child(target);
}

STRESS(scribbles_on_the_control_page_do_no_lasting_harm)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);
	struct unskew_config config = light_config();
	struct probe probe;
	u64 head;

	config.stack_size = 0;
	probe_open(&probe, &config, UNSKEW_PAGE_SIZE);
	probe_add(&probe, usual_counter(gettid(), -1));
	for (unsigned int i = 0; i < self->cycles; i++) {
		head = probe_stats(&probe).delivered * sizeof(struct unskew_sample);
		memset(probe.ring.control, g_rand_int(random), UNSKEW_PAGE_SIZE);
		if (i % 2)
			probe.ring.control->tail = head + g_rand_int_range(random, -8192, 8192);
		probe_run(&probe, spin_briefly, 2);
	}

	/* The module's own head is unharmed, and so the reader can start again from it. */
	probe_stop(&probe);
	head = probe_stats(&probe).delivered * sizeof(struct unskew_sample);
	probe.ring.control->tail = probe.ring.tail = head;
	ASSERT_EQ(0, ioctl(probe.fd, UNSKEW_IOC_START));
	probe_run(&probe, spin_briefly, 2);
	probe_stop(&probe);
	EXPECT_EQ(probe_stats(&probe).delivered * sizeof(struct unskew_sample),
		  probe.ring.control->head);
	ASSERT_NE(NULL, probe_next(&probe));
	EXPECT_EQ(gettid(), probe_next(&probe)->tid);
	probe_close(&probe);
}

static void make_setuid_copy(const char *name, const char *path)
{
	g_autofree char *bytes = NULL;
	gsize size;

	must(g_file_get_contents(workload_path(name), &bytes, &size, NULL) &&
		     g_file_set_contents(path, bytes, size, NULL) && !chown(path, NOBODY, NOBODY) &&
		     !chmod(path, S_ISUID | 0755),
	     path);
}

STRESS(sampling_survives_forks_exits_and_setuid_execs)
{
	struct unskew_counter_request counter = usual_counter(gettid(), -1);
	struct unskew_config config = light_config();
	const struct unskew_sample *sample;
	unsigned int from_children = 0;
	struct probe probe;

	make_setuid_copy("spin", "setuid-spin");
	config.flags |= UNSKEW_CONFIG_KERNEL | UNSKEW_CONFIG_FP;
	config.period = kernel_period(10 * config.period);
	counter.flags = UNSKEW_COUNTER_INHERIT;
	probe_open(&probe, &config, PROBE_RING_SIZE);
	probe_add(&probe, counter);
	for (unsigned int i = 0; i < 4 + self->cycles / 20; i++) {
		pid_t child = fork();

		if (!child && i % 2)
			execl("./setuid-spin", "spin", "1", NULL);
		if (!child) {
			spin_briefly();
			_exit(i % 2);
		}
		ASSERT_EQ(0, status_of(child));
		while ((sample = probe_next(&probe)))
			from_children += sample->pid == child;
	}
	EXPECT_GT(from_children, 0);
	probe_close(&probe);
}

STRESS(a_counter_comes_back_with_its_cpu)
{
	REQUIRE_TWO_CPUS();
	struct unskew_config config = light_config();
	struct probe probe;

	/* CPU 1 has no ring, so its samples all count as lost. */
	probe_open(&probe, &config, SMALL_RING);
	REQUIRE(set_online(1, false), "CPU 1 cannot go offline");
	probe_add(&probe, usual_counter(-1, 1));
	for (unsigned int i = 1; i <= 2 + self->cycles / 50; i++) {
		pid_t spinner;

		ASSERT_TRUE(set_online(1, false) && set_online(1, true));
		spinner = start_spinner(1);
		probe_run(&probe, nap, 5);
		end_child(spinner);
		EXPECT_EQ(i, probe_stats(&probe).arrivals);
	}
	EXPECT_EQ(0, probe_stats(&probe).delivered + probe_stats(&probe).dead_counters);
	probe_close(&probe);
}

STRESS(a_new_session_samples_a_cpu_that_has_been_offline)
{
	REQUIRE_TWO_CPUS();
	struct unskew_config config = light_config();

	for (int i = 0; i < 2; i++) {
		struct probe probe;

		REQUIRE(set_online(1, false), "CPU 1 cannot go offline");
		ASSERT_TRUE(set_online(1, true));
		probe_self(&probe, &config);
		pin_to(1);
		for (int round = 0; round < 1000 && probe_stats(&probe).lost < 5; round++)
			spin_briefly();
		EXPECT_GE(probe_stats(&probe).lost, 5);
		probe_close(&probe);
	}
}

STRESS(sessions_side_by_side_get_only_their_own_samples)
{
	struct unskew_config config = light_config();
	const struct unskew_sample *sample;
	struct probe probes[3];

	for (size_t i = 0; i < ARRAY_SIZE(probes); i++) {
		config.period += 2;
		probe_self(&probes[i], &config);
	}
	for (size_t i = 0; i < ARRAY_SIZE(probes); i++) {
		probe_run(&probes[i], spin_briefly, self->cycles);
		probe_stop(&probes[i]);
		ASSERT_GT(probe_stats(&probes[i]).delivered, 0);
		while ((sample = probe_next(&probes[i]))) {
			ASSERT_EQ(config.period - 4 + 2 * i, sample->period);
			ASSERT_TRUE(sample->pmi.valid & BIT(UNSKEW_REG_IP));
		}
		probe_close(&probes[i]);
	}
}

/* Returns whether a whole session could be set up. */
static bool try_session(const struct unskew_config *config, struct unskew_counter_request counter)
{
	struct unskew_ring_request ring = { .size = 2 * UNSKEW_PAGE_SIZE };
	int fd = open(UNSKEW_DEVICE, O_RDWR);
	void *data = MAP_FAILED;

	if (!ioctl(fd, UNSKEW_IOC_CONFIGURE, config) && !ioctl(fd, UNSKEW_IOC_ADD_RING, &ring) &&
	    !ioctl(fd, UNSKEW_IOC_ADD_COUNTER, &counter) && !ioctl(fd, UNSKEW_IOC_START))
		data = mmap(NULL, 2 * ring.size, PROT_READ, MAP_SHARED, fd, UNSKEW_MMAP_DATA(0));
	close(fd);
	return data != MAP_FAILED && !munmap(data, 2 * ring.size);
}

static void write_number(int fd, int number)
{
	char text[16];

	must(write(fd, text, snprintf(text, sizeof(text), "%d", number)) > 0, "write");
}

static void allow_failures(const char *kind, const char *setting)
{
	g_autofree char *path = g_strconcat("/sys/kernel/debug/", kind, "/", setting, NULL);
	int fd = open(path, O_WRONLY);

	if (fd >= 0)
		write_number(fd, 0);
	close(fd);
}

STRESS(a_failed_allocation_leaks_nothing)
{
	struct unskew_counter_request counter = usual_counter(gettid(), -1);
	int control = open("/proc/thread-self/fail-nth", O_RDWR), refused = 0;
	struct unskew_config config = light_config();
	char left[16] = "0";

	REQUIRE(control >= 0, "the kernel lacks CONFIG_FAULT_INJECTION");
	allow_failures("failslab", "ignore-gfp-wait");
	allow_failures("failslab", "verbose");
	allow_failures("fail_page_alloc", "ignore-gfp-wait");
	allow_failures("fail_page_alloc", "min-order");
	allow_failures("fail_page_alloc", "verbose");
	for (int nth = 1; left[0] == '0'; nth++) {
		write_number(control, nth);
		refused += !try_session(&config, counter);
		ASSERT_GT(pread(control, left, sizeof(left), 0), 0);
		write_number(control, 0);
	}
	TH_LOG("%d sessions were refused", refused);
	EXPECT_GE(refused, 5);
	EXPECT_TRUE(try_session(&config, counter));
}

/* A valid request of a random kind, with perhaps one word spoilt. */
static int random_request(GRand *random, int fd, const struct unskew_config *config,
			  struct unskew_counter_request counter)
{
	struct unskew_ring_request ring = { g_rand_int_range(random, 0, 2), SMALL_RING };
	struct unskew_stats stats = { .cpu = -1 };
	const struct {
		unsigned long command;
		const void *argument;
	} valid[] = {
		{ UNSKEW_IOC_INFO, &stats },	{ UNSKEW_IOC_CONFIGURE, config },
		{ UNSKEW_IOC_ADD_RING, &ring }, { UNSKEW_IOC_ADD_COUNTER, &counter },
		{ UNSKEW_IOC_START, &stats },	{ UNSKEW_IOC_STOP, &stats },
		{ UNSKEW_IOC_STATS, &stats },
	};
	int pick = g_rand_int_range(random, 0, ARRAY_SIZE(valid));
	u32 words[16] = {}, *spoilt = &words[g_rand_int_range(random, 0, 12)];

	memcpy(words, valid[pick].argument, _IOC_SIZE(valid[pick].command));
	if (g_rand_boolean(random))
		*spoilt = g_rand_boolean(random) ? g_rand_int(random) :
						   g_rand_int_range(random, -1, 12);
	/* A tiny period would only make this slow, and a small tid is someone else's task. */
	if (valid[pick].command == UNSKEW_IOC_CONFIGURE)
		words[0] = MAX(words[0], kernel_period(PROBE_PERIOD));
	if (valid[pick].command == UNSKEW_IOC_ADD_COUNTER && (s32)words[2] > 0)
		words[2] = gettid();
	return ioctl(fd, valid[pick].command, words);
}

STRESS(random_requests_leave_the_module_working)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(count_from("UNSKEW_SEED", 4));
	struct unskew_counter_request counter = usual_counter(gettid(), -1);
	struct unskew_config config = light_config();
	unsigned int granted = 0, refused = 0;

	config.period *= 10;
	for (unsigned int i = 0; i < self->cycles; i++) {
		int fd = open_device();

		for (int step = 0; step < 30; step++)
			++*(random_request(random, fd, &config, counter) ? &refused : &granted);
		close(fd);
	}
	EXPECT_GT(granted, self->cycles);
	EXPECT_GT(refused, self->cycles);
	EXPECT_TRUE(try_session(&config, counter));
}

TEST_HARNESS_MAIN
