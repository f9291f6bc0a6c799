// SPDX-License-Identifier: GPL-2.0-only
/*
 * A PEBS record holds two IPs: the sampled instruction's, and the next, which is the one that goes
 * with its registers. perf passes on only one, so the record is looked up in the debug store, where
 * it stays intact until the handler returns.
 */
#include <linux/bitfield.h>
#include <linux/uaccess.h>
#include <asm/cpu_entry_area.h>
#include <asm/intel_ds.h>

#include "compat.h"
#include "pebs.h"
#include "regs.h"

#define CAPABILITY_FORMAT GENMASK_ULL(11, 8)
#define CAPABILITY_BASELINE BIT_ULL(14)
#define FORMAT_EVENTING_IP 2
#define FORMAT_TSC 3
#define FORMAT_ADAPTIVE 4
#define ADAPTIVE_SIZE GENMASK_ULL(63, 48)

/* Other events share the buffer, but while one of ours is active each record raises a PMI. */
#define MAX_RECORDS 32

/* Formats 0 to 3, each of which is a longer part of this. */
struct fixed_record {
	u64 flags, ip, ax, bx, cx, dx, si, di, bp, sp;
	u64 r8, r9, r10, r11, r12, r13, r14, r15;
	u64 status, data_address, data_source, latency;
	u64 eventing_ip, tsx_tuning;
	u64 tsc;
};

struct adaptive_header {
	u64 groups_and_size, eventing_ip, counters, tsc;
};

/* What is wanted of a record. @gprs.sp and the like are only there to recognise it. */
struct raw_record {
	struct pebs_gprs gprs;
	u64 eventing_ip; /* these two are 0 if the format lacks them */
	u64 tsc;
};

static bool has_pebs __ro_after_init;
static bool has_baseline __ro_after_init;
static unsigned int format __ro_after_init;

void __init unskew_pebs_init(void)
{
	u64 capabilities;

	if (boot_cpu_data.x86_vendor != X86_VENDOR_INTEL || !boot_cpu_has(X86_FEATURE_PEBS) ||
	    !boot_cpu_has(X86_FEATURE_PDCM) ||
	    unskew_msr_read(MSR_IA32_PERF_CAPABILITIES, &capabilities))
		return;
	has_pebs = true;
	has_baseline = capabilities & CAPABILITY_BASELINE;
	format = FIELD_GET(CAPABILITY_FORMAT, capabilities);
}

static bool records_hold_regs(void)
{
	return has_pebs && (format < FORMAT_ADAPTIVE || has_baseline);
}

/* A precise event without debug-store PEBS uses architectural PEBS, which holds the LBR too. */
bool unskew_pebs_holds_lbr(void)
{
	return !has_pebs || format >= FORMAT_ADAPTIVE;
}

void unskew_pebs_describe(struct unskew_info *info)
{
	if (!has_pebs)
		return;
	info->pebs_format = format;
	info->flags |= UNSKEW_INFO_PEBS;
	if (records_hold_regs())
		info->flags |= UNSKEW_INFO_PEBS_REGS;
	if (unskew_pebs_holds_lbr())
		info->flags |= UNSKEW_INFO_LBR_AT_PEBS;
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

	if (!has_baseline)
		return;
	/* They overlap, because the driver frees all CPUs' buffers with its last event. */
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

/* This and read_adaptive() return the record's size, or 0 if there is no record. */
static size_t read_fixed(struct raw_record *raw, const void *at)
{
	static const u8 sizes[FORMAT_ADAPTIVE] = {
		offsetof(struct fixed_record, status),
		offsetof(struct fixed_record, eventing_ip),
		offsetof(struct fixed_record, tsc),
		sizeof(struct fixed_record),
	};
	struct fixed_record record;

	if (copy_from_kernel_nofault(&record, at, sizeof(record)))
		return 0;
	raw->gprs = (struct pebs_gprs){
		.flags = record.flags,
		.ip = record.ip,
		.ax = record.ax,
		.bp = record.bp,
		.sp = record.sp,
	};
	raw->eventing_ip = format >= FORMAT_EVENTING_IP ? record.eventing_ip : 0;
	raw->tsc = format >= FORMAT_TSC ? record.tsc : 0;
	return sizes[format];
}

static size_t read_adaptive(struct raw_record *raw, const void *at)
{
	const void *gprs = at + sizeof(struct adaptive_header);
	struct adaptive_header header;

	if (copy_from_kernel_nofault(&header, at, sizeof(header)) ||
	    !(header.groups_and_size & PEBS_DATACFG_GP))
		return 0;
	if (header.groups_and_size & PEBS_DATACFG_MEMINFO)
		gprs += sizeof(struct pebs_meminfo);
	if (copy_from_kernel_nofault(&raw->gprs, gprs, sizeof(raw->gprs)))
		return 0;
	raw->eventing_ip = header.eventing_ip;
	raw->tsc = header.tsc;
	return FIELD_GET(ADAPTIVE_SIZE, header.groups_and_size);
}

static bool record_matches(const struct raw_record *raw, const struct pt_regs *regs)
{
	if (raw->gprs.sp != regs->sp || raw->gprs.bp != regs->bp || raw->gprs.ax != regs->ax)
		return false;
	if (!(regs->flags & PERF_EFLAGS_EXACT))
		return raw->gprs.ip == regs->ip;
	return !raw->eventing_ip || raw->eventing_ip == regs->ip;
}

/* This PMI's records come first in the buffer, so a stale one is never preferred. */
static bool find_record(struct raw_record *raw, const struct pt_regs *regs)
{
	const struct debug_store *store = &get_cpu_entry_area(smp_processor_id())->cpu_debug_store;
	u64 at, end;

	if (!records_hold_regs() || get_kernel_nofault(at, &store->pebs_buffer_base) ||
	    get_kernel_nofault(end, &store->pebs_absolute_maximum))
		return false;

	for (int i = 0; i < MAX_RECORDS && at < end; i++) {
		size_t size = format < FORMAT_ADAPTIVE ? read_fixed(raw, (void *)at) :
							 read_adaptive(raw, (void *)at);

		if (!size)
			return false;
		if (record_matches(raw, regs))
			return true;
		at += size;
	}
	return false;
}

/* The counter restarts from zero at the record. Kernels differ in whether they have reloaded it. */
static u64 read_run_on(struct perf_event *event)
{
	u64 count = native_read_pmc(event->hw.event_base_rdpmc);
	s64 left = local64_read(&event->hw.period_left);

	if (count <= S32_MAX)
		return count;
	return left > 0 && left <= event->hw.last_period ? event->hw.last_period - left : 0;
}

static bool general_regs_differ(const struct pt_regs *a, const struct pt_regs *b)
{
	for (int reg = 0; reg < UNSKEW_NR_GENERAL_REGS; reg++) {
		if (*unskew_reg_slot(a, reg) != *unskew_reg_slot(b, reg))
			return true;
	}
	return false;
}

void unskew_pebs_read(struct unskew_sample *sample, struct perf_event *event,
		      const struct pt_regs *regs, const struct pt_regs *pmi_regs)
{
	u32 known = UNSKEW_ALL_REGS & ~BIT(UNSKEW_REG_FLAGS);
	struct raw_record raw;

	/* Without registers in the record, @regs holds the PMI's, which would fake an empty window. */
	if (!records_hold_regs() && !(pmi_regs && general_regs_differ(regs, pmi_regs)))
		return;

	unskew_regs_load(&sample->pebs, regs);
	if (!find_record(&raw, regs)) {
		if (regs->flags & PERF_EFLAGS_EXACT)
			known &= ~BIT(UNSKEW_REG_IP);
		unskew_regs_keep(&sample->pebs, known);
		return;
	}
	unskew_regs_set(&sample->pebs, UNSKEW_REG_IP, raw.gprs.ip);
	unskew_regs_set(&sample->pebs, UNSKEW_REG_FLAGS, raw.gprs.flags);
	sample->pebs_tsc = raw.tsc;
	sample->run_on = read_run_on(event);
}
