// SPDX-License-Identifier: GPL-2.0-only
/* Intel's registers. Invalid values do not fault. */
#include "softpmu.h"

enum {
	MSR_PMC = 0x0c1,
	MSR_PLATFORM_INFO = 0x0ce,
	MSR_EVENT_SELECT = 0x186,
	MSR_MISC_ENABLE = 0x1a0,
	MSR_LBR_SELECT = 0x1c8,
	MSR_LBR_TOS = 0x1c9,
	MSR_DEBUGCTL = 0x1d9,
	MSR_FIXED_COUNTER = 0x309,
	MSR_PERF_CAPABILITIES = 0x345,
	MSR_FIXED_CTRL = 0x38d,
	MSR_GLOBAL_STATUS = 0x38e,
	MSR_GLOBAL_CTRL = 0x38f,
	MSR_GLOBAL_STATUS_RESET = 0x390,
	MSR_PEBS_ENABLE = 0x3f1,
	MSR_PEBS_DATA_CONFIG = 0x3f2,
	MSR_ARCH_PEBS_BASE = 0x3f4,
	MSR_ARCH_PEBS_INDEX = 0x3f5,
	MSR_LATENCY_THRESHOLD = 0x3f6,
	MSR_FULL_WIDTH_PMC = 0x4c1,
	MSR_PT_OUTPUT_BASE = 0x560,
	MSR_PT_OUTPUT_MASK = 0x561,
	MSR_PT_CTL = 0x570,
	MSR_PT_STATUS = 0x571,
	MSR_DS_AREA = 0x600,
	MSR_LBR_FROM = 0x680,
	MSR_LBR_TO = 0x6c0,
	MSR_LBR_INFO = 0xdc0,
	MSR_ARCH_LBR_INFO = 0x1200,
	MSR_ARCH_LBR_CTL = 0x14ce,
	MSR_ARCH_LBR_DEPTH = 0x14cf,
	MSR_ARCH_LBR_FROM = 0x1500,
	MSR_ARCH_LBR_TO = 0x1600,
	MSR_V6_GENERAL = 0x1900,
	MSR_V6_FIXED = 0x1980,
};

/* From version 6 on, each counter also has its registers in one block. */
enum {
	V6_COUNT,
	V6_SELECT,
	V6_PEBS_CONFIG = 3,
	V6_BLOCK,
};

#define MISC_PERFMON_AVAILABLE BIT(7)
#define MISC_BTS_UNAVAILABLE BIT(11)
#define MISC_DS_PEBS_UNAVAILABLE BIT(12)

#define CAP_LBR_WITH_INFO 5
#define CAP_LBR_ARCHITECTURAL 0x3f
#define CAP_PEBS_TRAP BIT(6)
#define CAP_PEBS_REGISTERS BIT(7)
#define CAP_PEBS_FORMAT(format) ((format) << 8)
#define CAP_FULL_WIDTH_WRITE BIT(13)
#define CAP_PEBS_BASELINE BIT(14)

/* The counter in whose block @msr is register @which, or -1. */
static int v6_counter(u32 msr, u32 which)
{
	if (model.perfmon < 6 || msr % V6_BLOCK != which)
		return -1;
	if (msr - MSR_V6_GENERAL < V6_BLOCK * NR_GENERAL)
		return (msr - MSR_V6_GENERAL) / V6_BLOCK;
	if (msr - MSR_V6_FIXED < V6_BLOCK * NR_FIXED)
		return NR_GENERAL + (msr - MSR_V6_FIXED) / V6_BLOCK;
	return -1;
}

static u64 *counter_of(struct cpu *cpu, u32 msr)
{
	if (v6_counter(msr, V6_COUNT) >= 0)
		return &cpu->counters.value[v6_counter(msr, V6_COUNT)];
	if (msr - MSR_PMC < NR_GENERAL)
		return &cpu->counters.value[msr - MSR_PMC];
	if (msr - MSR_FULL_WIDTH_PMC < NR_GENERAL)
		return &cpu->counters.value[msr - MSR_FULL_WIDTH_PMC];
	if (msr - MSR_FIXED_COUNTER < NR_FIXED)
		return &cpu->counters.value[NR_GENERAL + msr - MSR_FIXED_COUNTER];
	return NULL;
}

static u64 *ring_lbr_cell_of(struct lbr *lbr, u32 msr)
{
	switch (msr) {
	case MSR_LBR_FROM ... MSR_LBR_FROM + NR_LBR - 1:
		return &lbr->from[msr - MSR_LBR_FROM];
	case MSR_LBR_TO ... MSR_LBR_TO + NR_LBR - 1:
		return &lbr->to[msr - MSR_LBR_TO];
	case MSR_LBR_INFO ... MSR_LBR_INFO + NR_LBR - 1:
		return &lbr->info[msr - MSR_LBR_INFO];
	case MSR_LBR_SELECT:
		return &lbr->select;
	case MSR_LBR_TOS:
		return &lbr->top;
	default:
		return NULL;
	}
}

static u64 *arch_lbr_cell_of(struct lbr *lbr, u32 msr)
{
	switch (msr) {
	case MSR_ARCH_LBR_FROM ... MSR_ARCH_LBR_FROM + NR_LBR - 1:
		return &lbr->from[lbr_slot(lbr, msr - MSR_ARCH_LBR_FROM)];
	case MSR_ARCH_LBR_TO ... MSR_ARCH_LBR_TO + NR_LBR - 1:
		return &lbr->to[lbr_slot(lbr, msr - MSR_ARCH_LBR_TO)];
	case MSR_ARCH_LBR_INFO ... MSR_ARCH_LBR_INFO + NR_LBR - 1:
		return &lbr->info[lbr_slot(lbr, msr - MSR_ARCH_LBR_INFO)];
	case MSR_ARCH_LBR_CTL:
		return &lbr->ctl;
	case MSR_ARCH_LBR_DEPTH:
		return &lbr->depth;
	default:
		return NULL;
	}
}

static u64 *cell_of(struct cpu *cpu, u32 msr)
{
	u64 *cell = model.lbr == LBR_RING ? ring_lbr_cell_of(&cpu->lbr, msr) :
					    arch_lbr_cell_of(&cpu->lbr, msr);

	if (cell)
		return cell;
	if (v6_counter(msr, V6_PEBS_CONFIG) >= 0)
		return &cpu->counters.arch_config[v6_counter(msr, V6_PEBS_CONFIG)];
	if (v6_counter(msr, V6_SELECT) >= 0 && msr < MSR_V6_FIXED)
		return &cpu->counters.select[v6_counter(msr, V6_SELECT)];
	switch (msr) {
	case MSR_EVENT_SELECT ... MSR_EVENT_SELECT + NR_GENERAL - 1:
		return &cpu->counters.select[msr - MSR_EVENT_SELECT];
	case MSR_ARCH_PEBS_BASE:
		return &cpu->counters.arch_base;
	case MSR_ARCH_PEBS_INDEX:
		return &cpu->counters.arch_index;
	case MSR_DEBUGCTL:
		return &cpu->debugctl;
	case MSR_FIXED_CTRL:
		return &cpu->counters.fixed_ctrl;
	case MSR_GLOBAL_STATUS:
		return &cpu->status;
	case MSR_GLOBAL_CTRL:
		return &cpu->counters.global_ctrl;
	case MSR_PEBS_ENABLE:
		return &cpu->counters.pebs_enable;
	case MSR_PEBS_DATA_CONFIG:
		return &cpu->counters.pebs_config;
	case MSR_LATENCY_THRESHOLD:
		return &cpu->counters.latency_threshold;
	case MSR_DS_AREA:
		return &cpu->counters.ds_area;
	case MSR_PT_OUTPUT_BASE:
		return &cpu->pt.output_base;
	case MSR_PT_OUTPUT_MASK:
		return &cpu->pt.output_mask;
	case MSR_PT_CTL:
		return &cpu->pt.ctl;
	case MSR_PT_STATUS:
		return &cpu->pt.status;
	default:
		return counter_of(cpu, msr);
	}
}

static bool keeps(struct cpu *cpu, u32 msr)
{
	return msr == MSR_GLOBAL_STATUS_RESET || cell_of(cpu, msr);
}

static u64 capabilities(void)
{
	return (model.lbr == LBR_RING ? CAP_LBR_WITH_INFO : CAP_LBR_ARCHITECTURAL) | CAP_PEBS_TRAP |
	       CAP_PEBS_REGISTERS | CAP_FULL_WIDTH_WRITE | CAP_PEBS_FORMAT(model.pebs_format) |
	       (model.baseline ? CAP_PEBS_BASELINE : 0);
}

static void finish_read(struct cpu *cpu, u32 msr)
{
	const u64 *cell = cell_of(cpu, msr);

	if (cell)
		guest_set_dx_ax(cpu, counter_of(cpu, msr) ? *cell % COUNTER_WRAP : *cell);
	else if (msr == MSR_PERF_CAPABILITIES)
		guest_set_dx_ax(cpu, capabilities());
	else if (msr == MSR_PLATFORM_INFO)
		guest_set_dx_ax(cpu, CORE_BUS_RATIO << 8);
	else if (msr == MSR_MISC_ENABLE)
		guest_set_reg(cpu, AX,
			      guest_reg(cpu, AX) | MISC_PERFMON_AVAILABLE | MISC_BTS_UNAVAILABLE |
				      (has_arch_pebs() ? MISC_DS_PEBS_UNAVAILABLE : 0));
}

static void store(struct cpu *cpu, u32 msr, u64 value, u64 ip)
{
	u64 *cell = cell_of(cpu, msr);

	if (msr - MSR_PMC < NR_GENERAL)
		value = (int32_t)value;
	if (counter_of(cpu, msr))
		value %= COUNTER_WRAP;
	if (msr == MSR_LBR_TOS)
		value %= NR_LBR;
	if (msr == MSR_ARCH_LBR_DEPTH)
		lbr_clear(&cpu->lbr);
	/* Linux sets this as its first event starts. On other CPUs, hotplug sets it too. */
	if (msr == MSR_DS_AREA && value && !cpu->index)
		sweep_restart();

	if (msr == MSR_GLOBAL_STATUS_RESET)
		counters_acknowledge(cpu, value);
	else if (msr == MSR_PT_CTL)
		pt_write_ctl(cpu, value, ip);
	else if (cell && msr != MSR_GLOBAL_STATUS)
		*cell = value;
}

const struct msrs intel_msrs = { keeps, finish_read, store };
