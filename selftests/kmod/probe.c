// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "probe.h"
#include "recorder/pmu.h"

#define DEBUG_KERNEL_COST 29

void must(bool succeeded, const char *what)
{
	if (!succeeded)
		err(1, "%s", what);
}

int open_device(void)
{
	int fd = open(UNSKEW_DEVICE, O_RDWR | O_CLOEXEC);

	must(fd >= 0, UNSKEW_DEVICE);
	return fd;
}

struct unskew_info module_info(void)
{
	struct unskew_info info;
	int fd = open_device();

	must(!ioctl(fd, UNSKEW_IOC_INFO, &info), "INFO");
	close(fd);
	return info;
}

bool has_pebs(void)
{
	return module_info().flags & UNSKEW_INFO_PEBS_REGS;
}

bool is_online(int cpu)
{
	return unskew_sysfs_number(0, "/sys/devices/system/cpu/cpu%d/online", cpu);
}

bool set_online(int cpu, bool online)
{
	g_autofree char *path = g_strdup_printf("/sys/devices/system/cpu/cpu%d/online", cpu);
	int fd = open(path, O_WRONLY);
	bool done = write(fd, online ? "1" : "0", 1) == 1;

	close(fd);
	return done;
}

void pin_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	must(!sched_setaffinity(0, sizeof(set), &set), "sched_setaffinity");
}

unsigned int count_from(const char *name, unsigned int usual)
{
	const char *text = getenv(name);

	return text ? strtoul(text, NULL, 10) : usual;
}

bool set_window(const char *range)
{
	const char *const argv[] = { "labctl", "window", range, NULL };
	int status;

	return g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL,
			    &status, NULL) &&
	       !status;
}

void drop_capabilities(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	must(!syscall(SYS_capset, &header, none), "capset");
}

int status_of(pid_t child)
{
	int status;

	must(waitpid(child, &status, 0) == child, "waitpid");
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void end_child(pid_t child)
{
	kill(child, SIGKILL);
	status_of(child);
}

char *workload_path(const char *name)
{
	const char *directory = getenv("UNSKEW_WORKLOADS");

	if (!directory)
		errx(1, "UNSKEW_WORKLOADS is not set; use selftests/run-tests");
	return g_build_filename(directory, name, NULL);
}

struct unskew_config usual_config(u32 precise)
{
	bool has_pmu = unskew_machine_max_precise() >= 0;

	return (struct unskew_config){
		.period = has_pmu ? PROBE_PERIOD : 100 * PROBE_PERIOD,
		.flags = UNSKEW_CONFIG_USER,
		.precise = precise,
		.user_regs = UNSKEW_ALL_REGS,
		.stack_size = 64U << 10,
		.fp_max_frame = 1U << 20,
	};
}

u64 kernel_period(u64 usual)
{
	return access("/sys/kernel/debug/kmemleak", F_OK) ? usual : usual * DEBUG_KERNEL_COST;
}

u32 usual_precise(void)
{
	return has_pebs() ? CLAMP(unskew_machine_max_precise(), 0, 2) : 0;
}

struct unskew_counter_request usual_counter(int tid, int cpu)
{
	bool has_pmu = unskew_machine_max_precise() >= 0;

	/* Cycles and the CPU clock are both number 0. */
	return (struct unskew_counter_request){
		.type = has_pmu ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
		.tid = tid,
		.cpu = cpu,
	};
}

void probe_open(struct probe *probe, const struct unskew_config *config, u32 ring_size)
{
	*probe = (struct probe){ .fd = open_device() };
	pin_to(0);
	must(!ioctl(probe->fd, UNSKEW_IOC_CONFIGURE, config), "CONFIGURE");
	must(unskew_ring_open(&probe->ring, probe->fd, 0, ring_size, NULL), "ADD_RING");
}

void probe_add(struct probe *probe, struct unskew_counter_request counter)
{
	bool on_hardware_thread = counter.type == PERF_TYPE_HARDWARE && counter.tid != -1;
	g_auto(GStrv) cores = unskew_pmu_list_cores(PMU_DIRECTORY);

	must(!ioctl(probe->fd, UNSKEW_IOC_ADD_COUNTER, &counter), "ADD_COUNTER");
	/* On a hybrid, a thread's generic event lands on the first kind of core alone. */
	for (guint i = 1; on_hardware_thread && i < g_strv_length(cores); i++) {
		counter.config = (u32)counter.config |
				 unskew_sysfs_number(0, PMU_DIRECTORY "/%s/type", cores[i])
					 << PERF_PMU_TYPE_SHIFT;
		must(!ioctl(probe->fd, UNSKEW_IOC_ADD_COUNTER, &counter), cores[i]);
	}
	must(!ioctl(probe->fd, UNSKEW_IOC_START), "START");
}

void probe_self(struct probe *probe, const struct unskew_config *config)
{
	probe_open(probe, config, PROBE_RING_SIZE);
	probe_add(probe, usual_counter(gettid(), -1));
}

struct unskew_stats probe_stats(const struct probe *probe)
{
	struct unskew_stats stats = { .cpu = -1 };

	must(!ioctl(probe->fd, UNSKEW_IOC_STATS, &stats), "STATS");
	return stats;
}

static u64 taken(const struct probe *probe)
{
	struct unskew_stats stats = probe_stats(probe);

	return stats.delivered + stats.lost;
}

void probe_run(struct probe *probe, void (*work)(void), u64 samples)
{
	for (u64 goal = taken(probe) + samples; taken(probe) < goal;)
		work();
}

void probe_stop(struct probe *probe)
{
	must(!ioctl(probe->fd, UNSKEW_IOC_STOP), "STOP");
}

const struct unskew_sample *probe_next(struct probe *probe)
{
	const struct unskew_sample *sample;

	if (probe->peeked)
		unskew_ring_consume(&probe->ring);
	unskew_ring_refresh(&probe->ring);
	sample = unskew_ring_peek(&probe->ring);
	probe->peeked = sample;
	return sample;
}

void probe_close(struct probe *probe)
{
	unskew_ring_close(&probe->ring);
	close(probe->fd);
}

void spin_briefly(void)
{
	for (volatile int i = 0; i < 20000; i++)
		continue;
}

void make_system_calls(void)
{
	for (int i = 0; i < 100; i++)
		getppid();
}
