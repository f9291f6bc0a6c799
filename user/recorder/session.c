// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/parse.h"
#include "recorder/device.h"
#include "recorder/host.h"
#include "recorder/session.h"

#define MIN_DEFAULT_BUFFER (128U << 10)
#define MAX_DEFAULT_RING (32U << 20)
#define MAX_DEFAULT_TRACE (16U << 20)
#define MAX_DEFAULT_SNAPSHOT (4U << 20)
#define MAX_DEFAULT_TOTAL (512U << 20)
#define SIDEBAND_SIZE (256U << 10)
#define TRACE_WAKEUP_SHARE 8
/* A frame-pointer walk misses a return address that has no frame yet, which lies this near SP. */
#define FP_STACK_SIZE (UNSKEW_RED_ZONE + 256)

G_STATIC_ASSERT((int)LBR_ANY == UNSKEW_LBR_ANY && (int)LBR_CALL_STACK == UNSKEW_LBR_CALL_STACK);

static u32 regs_to_keep(const struct record_options *options)
{
	u32 regs = options->user_regs;

	if (options->stack_size)
		return UNSKEW_ALL_REGS;
	if (options->fp || options->callchain)
		regs |= BIT(REG_IP) | BIT(REG_SP) | BIT(REG_BP);
	if (options->lbr != LBR_OFF || options->pt != PT_OFF)
		regs |= BIT(REG_IP) | BIT(REG_SP);
	return regs;
}

static bool check_options(const struct record_options *options, const struct event *event,
			  GError **error)
{
	s64 max_rate = unskew_sysfs_number(INT64_MAX, MAX_RATE_PATH);

	if (options->frequency > (u64)max_rate)
		return unskew_fail(error,
				   "-F %" PRIu64 " is over the kernel's limit of %" PRId64
				   "; lower it, or raise kernel.perf_event_max_sample_rate",
				   options->frequency, max_rate);
	if (options->callchain &&
	    unskew_sysfs_number(INT64_MAX, "/proc/sys/kernel/perf_event_max_stack") <
		    UNSKEW_MAX_CALLCHAIN)
		return unskew_fail(
			error,
			"-g needs room for %u frames; raise kernel.perf_event_max_stack to that",
			UNSKEW_MAX_CALLCHAIN);
	if (options->lbr != LBR_OFF && event->is_clock)
		return unskew_fail(
			error,
			"--lbr needs a hardware event, and %s is none; drop --lbr, or use -e cycles",
			event->name);
	if (!event->user &&
	    (options->lbr == LBR_CALL_STACK || (options->pt != PT_OFF && !options->pt_kernel)))
		return unskew_misuse(
			error,
			"--lbr call-stack and --pt follow user code, which %s leaves out; use --lbr any, or --pt with --pt-kernel",
			event->name);
	return true;
}

struct unskew_config unskew_session_config(const struct record_options *options,
					   const struct event *event,
					   const struct unskew_info *module)
{
	bool by_frequency = options->frequency || (!options->period && event->is_clock);
	bool fp_switches = options->fp_switches && (module->flags & UNSKEW_INFO_FP_SWITCHES);

	return (struct unskew_config){
		.period = by_frequency	  ? options->frequency ?: DEFAULT_CLOCK_FREQUENCY :
			  options->period ?:
					    DEFAULT_PERIOD,
		.flags = (event->user ? UNSKEW_CONFIG_USER : 0) |
			 (event->kernel ? UNSKEW_CONFIG_KERNEL : 0) |
			 (by_frequency ? UNSKEW_CONFIG_FREQUENCY : 0) |
			 (options->fp ? UNSKEW_CONFIG_FP : 0) |
			 (fp_switches ? UNSKEW_CONFIG_FP_SWITCHES : 0) |
			 (options->callchain ? UNSKEW_CONFIG_CALLCHAIN : 0) |
			 (module->flags & UNSKEW_INFO_CODE ? UNSKEW_CONFIG_CODE : 0) |
			 (module->flags & UNSKEW_INFO_FULL ? UNSKEW_CONFIG_FULL : 0),
		.precise = event->precise,
		.lbr = options->lbr,
		.user_regs = regs_to_keep(options),
		.stack_size = MAX(options->stack_size, options->fp ? FP_STACK_SIZE : 0),
		.fp_max_frame = options->fp_max_frame,
	};
}

struct unskew_counter_request unskew_counter_request(const struct event_counter *counter, int tid,
						     int cpu, u32 flags)
{
	return (struct unskew_counter_request){
		.type = counter->type,
		.flags = flags,
		.tid = tid,
		.cpu = cpu,
		.config = counter->config[0],
		.config1 = counter->config[1],
		.config2 = counter->config[2],
	};
}

static bool configure(struct session *session, GError **error)
{
	if (session->options->callchain && !(session->module.flags & UNSKEW_INFO_FULL))
		return unskew_fail(
			error,
			"the module is too old for -g; load the one that came with this unskew");
	session->config = unskew_session_config(session->options, session->event, &session->module);
	return !ioctl(session->fd, UNSKEW_IOC_CONFIGURE, &session->config) ||
	       unskew_fail(
		       error,
		       "the module refused these options: %s; load the module that came with this unskew",
		       g_strerror(errno));
}

/* As large as @max, if memory and the limit on locking it allow. */
static u32 default_buffer_size(u32 max, unsigned int nr_cpus)
{
	u64 total = MIN(MAX_DEFAULT_TOTAL, (u64)sysconf(_SC_PHYS_PAGES) * CAPTURE_PAGE_SIZE / 16);
	struct rlimit limit;

	if (geteuid() && !getrlimit(RLIMIT_MEMLOCK, &limit))
		total = MIN(total, limit.rlim_cur / 2);
	while (max > MIN_DEFAULT_BUFFER && (u64)max * nr_cpus > total)
		max /= 2;
	return max;
}

static struct perf_event_attr timestamped_attr(const struct record_options *options)
{
	/* use_clockid would withhold the conversion from the TSC. */
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
		.sample_id_all = 1,
		.disabled = 1,
		.enable_on_exec = !options_attach(options),
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
}

static bool make_attrs(struct session *session, GError **error)
{
	const struct record_options *options = session->options;
	struct perf_event_attr *attr = &session->sideband_attr;

	*attr = timestamped_attr(options);
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_DUMMY;
	attr->mmap = attr->mmap2 = attr->build_id = 1;
	attr->comm = attr->comm_exec = attr->task = 1;
	attr->context_switch = options->pt != PT_OFF;
	/*
	 * Wake at once, while a new mapping's file can still be reached through its task; but not
	 * for switches, since waking causes more of them.
	 */
	attr->watermark = 1;
	attr->wakeup_watermark = attr->context_switch ? SIDEBAND_SIZE / 4 : 1;

	session->trace_attr = timestamped_attr(options);
	return options->pt == PT_OFF ||
	       unskew_trace_configure(options, &session->trace_attr, &session->trace_info, error);
}

static bool open_cpu(struct session *session, struct session_cpu *cpu, u32 nr_sampled,
		     GError **error)
{
	const struct record_options *options = session->options;
	bool snapshot = options->pt == PT_SNAPSHOT;
	u32 number = cpu->sideband.cpu;
	u32 ring_size = options->ring_size ?: default_buffer_size(MAX_DEFAULT_RING, nr_sampled);
	u32 trace_size =
		options->trace_size ?:
			default_buffer_size(snapshot ? MAX_DEFAULT_SNAPSHOT : MAX_DEFAULT_TRACE,
					    2 * nr_sampled);

	if (options->pt != PT_OFF) {
		session->trace_attr.aux_watermark = snapshot ? 0 : trace_size / TRACE_WAKEUP_SHARE;
		cpu->trace.stream = (struct stream){
			.attr = &session->trace_attr,
			.cpu = number,
			.size = SIDEBAND_SIZE,
			.aux_size = trace_size,
			.aux_overwrite = snapshot,
			/* Its buffer would be full before the kernel's code is stored. */
			.held = options->pt_kernel && options_attach(options),
		};
	}
	return unskew_ring_open(&cpu->ring, session->fd, number, ring_size, error);
}

/* Sideband comes from all CPUs, since a task can map its code on one that is not sampled. */
static bool open_cpus(struct session *session, GError **error)
{
	g_autoptr(GArray) present = unskew_sysfs_cpus("/sys/devices/system/cpu/present");
	const GArray *wanted = session->options->cpus ?: present;

	if (!present)
		return unskew_fail(error, "cannot list the CPUs; mount /sys");
	for (unsigned int i = 0; i < wanted->len; i++) {
		if (!list_has(present, list_item(wanted, i)))
			return unskew_fail(error, "-C: there is no CPU %u; the highest is %u",
					   list_item(wanted, i),
					   list_item(present, present->len - 1));
	}

	session->nr_cpus = present->len;
	session->cpus = g_new0(struct session_cpu, present->len);
	for (unsigned int i = 0; i < present->len; i++) {
		struct session_cpu *cpu = &session->cpus[i];

		cpu->sideband = (struct stream){ .attr = &session->sideband_attr,
						 .cpu = list_item(present, i),
						 .size = SIDEBAND_SIZE };
		if (list_has(wanted, cpu->sideband.cpu) &&
		    !open_cpu(session, cpu, wanted->len, error))
			return false;
	}
	return true;
}

bool unskew_session_open(struct session *session, const struct record_options *options,
			 const struct event *event, GError **error)
{
	*session = (struct session){ .options = options, .event = event, .fd = -1 };
	if (!check_options(options, event, error))
		return false;
	session->fd = unskew_device_open(&session->module, error);
	return session->fd >= 0 && configure(session, error) && make_attrs(session, error) &&
	       open_cpus(session, error);
}

void unskew_session_enable(struct session *session, bool enable)
{
	ioctl(session->fd, enable ? UNSKEW_IOC_START : UNSKEW_IOC_STOP);
	*(enable ? &session->started : &session->stopped) = g_get_monotonic_time();
}

struct unskew_stats unskew_session_stats(const struct session *session, int cpu)
{
	struct unskew_stats stats = { .cpu = cpu };

	ioctl(session->fd, UNSKEW_IOC_STATS, &stats);
	return stats;
}

struct pmu_time unskew_session_pmu_time(const struct session *session)
{
	u64 elapsed = 1000 * ((session->stopped ?: g_get_monotonic_time()) - session->started);
	struct unskew_times times;

	if (ioctl(session->fd, UNSKEW_IOC_TIMES, &times))
		return (struct pmu_time){};
	return (struct pmu_time){ times.enabled + session->nr_uncounted * elapsed, times.running };
}

static void describe_clock(const struct session *session, struct trace_info *trace)
{
	for (unsigned int i = 0; i < session->nr_cpus && !trace->time_mult; i++) {
		const struct perf_event_mmap_page *page = session->cpus[i].sideband.page;

		if (!page || !page->cap_user_time_zero)
			continue;
		trace->time_shift = page->time_shift;
		trace->time_mult = page->time_mult;
		trace->time_zero = page->time_zero;
	}
}

void unskew_session_describe(const struct session *session, struct capture_info *info)
{
	const struct event *event = session->event;
	bool by_frequency = session->config.flags & UNSKEW_CONFIG_FREQUENCY;
	bool is_ibs = event->precise && unskew_pmu_has_ibs(PMU_DIRECTORY);
	struct event_info described = {
		.name = g_strdup(event->name),
		.type = event->counters[0].type,
		.config = event->counters[0].config[0],
		.precise = event->precise,
		.period = by_frequency ? 0 : session->config.period,
		.frequency = by_frequency ? session->config.period : 0,
		.user = event->user,
		.kernel = event->kernel,
		.lbr = session->options->lbr,
	};

	if (is_ibs)
		described.programmed = g_strdup("ibs_op");
	else if (session->programmed)
		described.programmed = unskew_machine_spell_selector(session->programmed);
	g_array_append_val(info->events, described);
	unskew_machine_describe(info, &session->module);
	info->trace = session->trace_info;
	describe_clock(session, &info->trace);
}

void unskew_session_close(struct session *session)
{
	for (unsigned int i = 0; i < session->nr_cpus; i++) {
		unskew_ring_close(&session->cpus[i].ring);
		unskew_stream_truncate(&session->cpus[i].sideband, 0);
		unskew_stream_truncate(&session->cpus[i].changes, 0);
		unskew_trace_close(&session->cpus[i].trace);
	}
	g_clear_pointer(&session->cpus, g_free);
	session->nr_cpus = 0;
	if (session->fd >= 0)
		close(session->fd);
	session->fd = -1;
}
