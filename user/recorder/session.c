// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/parse.h"
#include "recorder/device.h"
#include "recorder/host.h"
#include "recorder/session.h"
#include "recorder/vet.h"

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

static u64 frequency_of(const struct record_options *options, const struct event *event)
{
	if (event->period || event->frequency)
		return event->frequency;
	if (options->period || options->frequency)
		return options->frequency;
	return event->is_clock ? DEFAULT_CLOCK_FREQUENCY : 0;
}

struct unskew_config unskew_session_config(const struct record_options *options,
					   const struct event *event,
					   const struct unskew_info *module)
{
	u64 frequency = frequency_of(options, event), period = event->period ?: options->period;
	bool fp_switches = options->fp_switches && (module->flags & UNSKEW_INFO_FP_SWITCHES);
	bool data = options->data && event->precise && (module->flags & UNSKEW_INFO_DATA);

	period = period ?: DEFAULT_PERIOD;
	return (struct unskew_config){
		.period = frequency ?: period,
		.flags = (event->user ? UNSKEW_CONFIG_USER : 0) |
			 (event->kernel ? UNSKEW_CONFIG_KERNEL : 0) |
			 (frequency ? UNSKEW_CONFIG_FREQUENCY : 0) |
			 (options->fp ? UNSKEW_CONFIG_FP : 0) |
			 (fp_switches ? UNSKEW_CONFIG_FP_SWITCHES : 0) |
			 (options->callchain ? UNSKEW_CONFIG_CALLCHAIN : 0) |
			 (data ? UNSKEW_CONFIG_DATA : 0) |
			 (module->flags & UNSKEW_INFO_CODE ? UNSKEW_CONFIG_CODE : 0) |
			 (module->flags & UNSKEW_INFO_FULL ? UNSKEW_CONFIG_FULL : 0),
		.precise = event->precise,
		.lbr = unskew_lbr_of(options, event),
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
		.helper = counter->helper,
	};
}

static bool open_samplers(struct session *session, const struct event_list *list, GError **error)
{
	for (unsigned int i = 0; i < list->nr; i++) {
		int fd = unskew_device_open(&session->module, error);

		if (fd < 0)
			return false;
		session->samplers[session->nr_samplers++] = (struct sampler){
			.event = &list->events[i],
			.fd = fd,
			.config = unskew_session_config(session->options, &list->events[i],
							&session->module),
		};
	}
	return true;
}

static bool configure(const struct sampler *sampler, GError **error)
{
	return !ioctl(sampler->fd, UNSKEW_IOC_CONFIGURE, &sampler->config) ||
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
	u32 ring_size =
		options->ring_size ?:
			default_buffer_size(MAX_DEFAULT_RING, nr_sampled * session->nr_samplers);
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
	for (u32 i = 0; i < session->nr_samplers; i++) {
		if (!unskew_ring_open(&cpu->rings[i], session->samplers[i].fd, number, ring_size,
				      error))
			return false;
		cpu->rings[i].event = i;
	}
	return true;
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
			 const struct event_list *events, GError **error)
{
	*session = (struct session){ .options = options };
	if (!unskew_vet_options(options, events, error) || !open_samplers(session, events, error) ||
	    !unskew_vet_module(options, events, &session->module, error))
		return false;
	for (unsigned int i = 0; i < session->nr_samplers; i++) {
		if (!configure(&session->samplers[i], error))
			return false;
	}
	return make_attrs(session, error) && open_cpus(session, error);
}

void unskew_session_enable(struct session *session, bool enable)
{
	for (unsigned int i = 0; i < session->nr_samplers; i++)
		ioctl(session->samplers[i].fd, enable ? UNSKEW_IOC_START : UNSKEW_IOC_STOP);
	*(enable ? &session->started : &session->stopped) = g_get_monotonic_time();
}

struct unskew_stats unskew_sampler_stats(const struct sampler *sampler, int cpu)
{
	struct unskew_stats stats = { .cpu = cpu };

	ioctl(sampler->fd, UNSKEW_IOC_STATS, &stats);
	return stats;
}

/* The time and the arrivals are the same for all, and are taken from the first. */
struct unskew_stats unskew_session_stats(const struct session *session, int cpu)
{
	struct unskew_stats sum = unskew_sampler_stats(session->samplers, cpu);

	for (unsigned int i = 1; i < session->nr_samplers; i++) {
		struct unskew_stats stats = unskew_sampler_stats(&session->samplers[i], cpu);

		sum.delivered += stats.delivered;
		sum.lost += stats.lost;
		sum.throttles += stats.throttles;
		sum.dead_counters += stats.dead_counters;
	}
	return sum;
}

struct pmu_time unskew_session_pmu_time(const struct session *session, u32 event)
{
	u64 elapsed = 1000 * ((session->stopped ?: g_get_monotonic_time()) - session->started);
	const struct sampler *sampler = &session->samplers[event];
	struct unskew_times times;

	if (ioctl(sampler->fd, UNSKEW_IOC_TIMES, &times))
		return (struct pmu_time){ .event = event };
	return (struct pmu_time){ times.enabled + sampler->nr_uncounted * elapsed, times.running,
				  event };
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

static struct event_info describe_event(const struct sampler *sampler)
{
	const struct event *event = sampler->event;
	bool by_frequency = sampler->config.flags & UNSKEW_CONFIG_FREQUENCY;
	bool is_ibs = event->precise && unskew_pmu_has_ibs(PMU_DIRECTORY);
	struct event_info described = {
		.name = g_strdup(event->name),
		.type = event->counters[0].type,
		.config = event->counters[0].config[0],
		.precise = event->precise,
		.period = by_frequency ? 0 : sampler->config.period,
		.frequency = by_frequency ? sampler->config.period : 0,
		.user = event->user,
		.kernel = event->kernel,
		.lbr = sampler->config.lbr,
		.data = sampler->config.flags & UNSKEW_CONFIG_DATA,
	};

	if (is_ibs)
		described.programmed = g_strdup("ibs_op");
	else if (sampler->programmed)
		described.programmed = unskew_machine_spell_selector(sampler->programmed);
	return described;
}

void unskew_session_describe(const struct session *session, struct capture_info *info)
{
	g_array_set_size(info->events, session->nr_samplers);
	for (u32 i = 0; i < session->nr_samplers; i++)
		*info_event(info, i) = describe_event(&session->samplers[i]);
	unskew_machine_describe(info, &session->module);
	info->trace = session->trace_info;
	describe_clock(session, &info->trace);
}

void unskew_session_close(struct session *session)
{
	for (unsigned int i = 0; i < session->nr_cpus; i++) {
		for (unsigned int event = 0; event < session->nr_samplers; event++)
			unskew_ring_close(&session->cpus[i].rings[event]);
		unskew_stream_truncate(&session->cpus[i].sideband, 0);
		unskew_stream_truncate(&session->cpus[i].changes, 0);
		unskew_trace_close(&session->cpus[i].trace);
	}
	g_clear_pointer(&session->cpus, g_free);
	session->nr_cpus = 0;
	while (session->nr_samplers)
		close(session->samplers[--session->nr_samplers].fd);
}
