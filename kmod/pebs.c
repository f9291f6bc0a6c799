// SPDX-License-Identifier: GPL-2.0-only
/*
 * A PEBS record holds two IPs: the sampled instruction's, and the next, which is the one that goes
 * with its registers. perf passes on only one, so the record is looked up in the CPU's buffer.
 */
#include <linux/bitfield.h>
#include <linux/smp.h>

#include "compat.h"
#include "pebs.h"
#include "pebs_record.h"
#include "regs.h"

#define CAPABILITY_FORMAT GENMASK_ULL(11, 8)
#define CAPABILITY_BASELINE BIT_ULL(14)

#define ARCH_LEAF 0x23
#define ARCH_GROUPS_SUBLEAF 4
#define ARCH_GROUP_LBR GENMASK(9, 8)
#define ARCH_GROUP_GPRS BIT(29)

static unsigned int format __ro_after_init;
static u32 info_flags __ro_after_init; /* the UNSKEW_INFO_* of PEBS */

static bool is_adaptive(void)
{
	return format >= UNSKEW_PEBS_FORMAT_ADAPTIVE && format != UNSKEW_PEBS_FORMAT_ARCHITECTURAL;
}

static void keep_common_groups(void *groups)
{
	u32 eax, ebx, ecx, edx;

	cpuid_count(ARCH_LEAF, ARCH_GROUPS_SUBLEAF, &eax, &ebx, &ecx, &edx);
	atomic_and(ebx, groups);
}

static u32 __init arch_flags(void)
{
	atomic_t groups = ATOMIC_INIT(-1);
	u64 base;

	/* Only a kernel that has the driver gives the CPU a buffer. */
	if (boot_cpu_data.cpuid_level < ARCH_LEAF || unskew_msr_read(UNSKEW_MSR_PEBS_BASE, &base) ||
	    !base)
		return 0;
	on_each_cpu(keep_common_groups, &groups, true);
	return UNSKEW_INFO_PEBS |
	       (atomic_read(&groups) & ARCH_GROUP_GPRS ? UNSKEW_INFO_PEBS_REGS : 0) |
	       (atomic_read(&groups) & ARCH_GROUP_LBR ? UNSKEW_INFO_LBR_AT_PEBS : 0);
}

/* Without the baseline, as in a KVM guest, an adaptive record is only its header. */
static u32 __init debug_store_flags(bool has_baseline)
{
	if (!boot_cpu_has(X86_FEATURE_PEBS))
		return 0;
	if (!is_adaptive())
		return UNSKEW_INFO_PEBS | UNSKEW_INFO_PEBS_REGS;
	return UNSKEW_INFO_PEBS |
	       (has_baseline ? UNSKEW_INFO_PEBS_REGS | UNSKEW_INFO_LBR_AT_PEBS : 0);
}

void __init unskew_pebs_init(void)
{
	u64 capabilities;

	if (boot_cpu_data.x86_vendor != X86_VENDOR_INTEL || !boot_cpu_has(X86_FEATURE_PDCM) ||
	    unskew_msr_read(MSR_IA32_PERF_CAPABILITIES, &capabilities))
		return;
	format = FIELD_GET(CAPABILITY_FORMAT, capabilities);
	info_flags = format == UNSKEW_PEBS_FORMAT_ARCHITECTURAL ?
			     arch_flags() :
			     debug_store_flags(capabilities & CAPABILITY_BASELINE);
}

bool unskew_pebs_holds_lbr(void)
{
	return info_flags & UNSKEW_INFO_LBR_AT_PEBS;
}

void unskew_pebs_describe(struct unskew_info *info)
{
	info->pebs_format = info_flags ? format : 0;
	info->flags |= info_flags;
}

/*
 * The driver writes the adaptive layout only when it differs from the last one. On 7.3 that one is
 * gone once the CPU has been offline, and the driver then drops every record without a word. An
 * event with the bare layout, which never fires, makes ours differ.
 */
void unskew_pebs_forget_layout(const struct cpumask *cpus)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_INSTRUCTIONS,
		.sample_period = S32_MAX,
		.precise_ip = 2,
		.exclude_kernel = 1,
		.wakeup_events = 1,
	};
	struct perf_event *event, *last = NULL;
	int cpu;

	if (!is_adaptive() || !(info_flags & UNSKEW_INFO_PEBS_REGS))
		return;
	/*
	 * Each event outlives the making of the next, because the driver frees the buffers of all
	 * CPUs with its last event.
	 */
	for_each_cpu(cpu, cpus) {
		event = perf_event_create_kernel_counter(&attr, cpu, NULL, NULL, NULL);
		if (IS_ERR(event))
			continue;
		if (last)
			perf_event_release_kernel(last);
		last = event;
	}
	if (last)
		perf_event_release_kernel(last);
}

/*
 * Returns how many events the counter has seen since the record, or 0 if that is unknown. It counts
 * on from zero at the record. Some kernels have reloaded it by now, and then the driver's own sums
 * tell.
 */
static u64 read_run_on(struct perf_event *event)
{
	u64 count = native_read_pmc(event->hw.event_base_rdpmc);
	s64 left = local64_read(&event->hw.period_left);

	if (count <= S32_MAX)
		return count;
	return left > 0 && left <= event->hw.last_period ? event->hw.last_period - left : 0;
}

void unskew_pebs_read(struct unskew_sample *sample, struct perf_event *event,
		      const struct pt_regs *regs)
{
	u32 known = UNSKEW_ALL_REGS & ~BIT(UNSKEW_REG_FLAGS);
	struct unskew_pebs_record raw;

	/* Without registers in the record, @regs holds the PMI's, which would fake an empty window. */
	if (!(info_flags & UNSKEW_INFO_PEBS_REGS))
		return;

	unskew_regs_load(&sample->pebs, regs);
	if (!unskew_pebs_record_find(&raw, format, event->hw.idx, regs)) {
		if (regs->flags & PERF_EFLAGS_EXACT)
			known &= ~BIT(UNSKEW_REG_IP);
		unskew_regs_keep(&sample->pebs, known);
		return;
	}
	unskew_regs_set(&sample->pebs, UNSKEW_REG_IP, raw.ip);
	unskew_regs_set(&sample->pebs, UNSKEW_REG_FLAGS, raw.flags);
	sample->pebs_tsc = raw.tsc;
	sample->run_on = read_run_on(event);
}

bool unskew_pebs_read_source(u64 *source, struct perf_event *event, const struct pt_regs *regs)
{
	struct unskew_pebs_record raw;

	if (!is_adaptive() || !unskew_pebs_record_find(&raw, format, event->hw.idx, regs))
		return false;
	*source = raw.data_source;
	return true;
}
