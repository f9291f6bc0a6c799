// SPDX-License-Identifier: GPL-2.0-only
/* The CPUID leaves that announce the PMU, and the one through which labctl steers it. */
#include "softpmu.h"

#define LEAF1_DTES64 BIT(2)
#define LEAF1_PDCM BIT(15)
#define LEAF1_DS BIT(21)
#define LEAF7_PT BIT(25)
#define LEAF7_HYBRID BIT(15)
#define LEAF7_ARCH_LBR BIT(19)
#define LEAF7_1_PERFMON_EXTENSION BIT(8)
#define INVARIANT_TSC BIT(8)

#define ARCHITECTURAL_EVENTS 7
#define E_CORE (0x20 << 24)
#define P_CORE (0x40 << 24)
#define LBR_ALL_FILTERS 7 /* by privilege and by kind, and the call stack */
#define LBR_ALL_INFO 7 /* misprediction, cycles and type */
#define EXTENSION_SUBLEAVES (BIT(0) | BIT(1) | BIT(4) | BIT(5))

#define AMD_IBS BIT(10)
#define AMD_CORE_COUNTERS BIT(23)
/* Fetch and op sampling, with a readable count, op counting, long periods and an invalid-IP bit. */
#define AMD_IBS_FEATURES 0xdf
#define AMD_PERFMON_V2_LBR_AND_FREEZE 7

#define PT_HAS_PSB_AND_CYC BIT(1)
#define PT_HAS_MTC BIT(3)
#define PT_HAS_TOPA_AND_RANGE 7
#define PT_MTC_PERIODS 0x0249
#define PT_PSB_PERIODS 0x003f
#define PT_CYC_THRESHOLDS 0x3fff

static void answer(struct cpu *cpu, u32 ax, u32 bx, u32 cx, u32 dx)
{
	guest_set_reg(cpu, AX, ax);
	guest_set_reg(cpu, BX, bx);
	guest_set_reg(cpu, CX, cx);
	guest_set_reg(cpu, DX, dx);
}

static void add_features(struct cpu *cpu, enum reg reg, u32 features)
{
	guest_set_reg(cpu, reg, guest_reg(cpu, reg) | features);
}

static void answer_perfmon(struct cpu *cpu)
{
	const u32 width = __builtin_ctzll(COUNTER_WRAP);

	answer(cpu, model.perfmon | model.general << 8 | width << 16 | ARCHITECTURAL_EVENTS << 24,
	       0, model.perfmon >= 5 ? BIT(model.fixed) - 1 : 0, model.fixed | width << 5);
}

static void answer_perfmon_extension(struct cpu *cpu, u32 subleaf)
{
	u32 general = BIT(model.general) - 1, fixed = BIT(model.fixed) - 1;

	if (subleaf == 0)
		answer(cpu, EXTENSION_SUBLEAVES, 0, 0, 0);
	else if (subleaf == 1)
		answer(cpu, general, fixed, 0, 0);
	else if (subleaf == 4)
		answer(cpu, 0, ARCH_PEBS_GROUPS >> 32, 0, 0);
	else if (subleaf == 5)
		answer(cpu, general, model.no_arming, fixed, model.no_arming >> 32);
}

static void answer_extended_features(struct cpu *cpu, u32 subleaf)
{
	if (subleaf == 0) {
		guest_set_reg(cpu, AX, MAX(guest_reg(cpu, AX), has_arch_pebs()));
		add_features(cpu, BX, model.pt ? LEAF7_PT : 0);
		add_features(cpu, DX, model.hybrid ? LEAF7_HYBRID : 0);
		add_features(cpu, DX, model.lbr == LBR_ARCHITECTURAL ? LEAF7_ARCH_LBR : 0);
	} else if (subleaf == 1 && has_arch_pebs()) {
		add_features(cpu, AX, LEAF7_1_PERFMON_EXTENSION);
	}
}

static void answer_pt(struct cpu *cpu, u32 subleaf)
{
	if (subleaf == 0)
		answer(cpu, 1, PT_HAS_PSB_AND_CYC | PT_HAS_MTC, PT_HAS_TOPA_AND_RANGE, 0);
	else if (subleaf == 1)
		answer(cpu, PT_MTC_PERIODS << 16, PT_PSB_PERIODS << 16 | PT_CYC_THRESHOLDS, 0, 0);
}

static void answer_as_intel(struct cpu *cpu, u32 leaf, u32 subleaf)
{
	if (leaf == 0x1) {
		add_features(cpu, CX, LEAF1_DTES64 | LEAF1_PDCM);
		add_features(cpu, DX, LEAF1_DS);
	} else if (leaf == 0x7) {
		answer_extended_features(cpu, subleaf);
	} else if (leaf == 0xa) {
		answer_perfmon(cpu);
	} else if (leaf == 0x14 && model.pt) {
		answer_pt(cpu, subleaf);
	} else if (leaf == 0x15) {
		/* With no crystal frequency, Linux still measures the TSC's. */
		answer(cpu, 1, TSC_PER_CRYSTAL_TICK, 0, 0);
	} else if (leaf == 0x1a && model.hybrid) {
		answer(cpu, is_e_core(cpu) ? E_CORE : P_CORE, 0, 0, 0);
	} else if (leaf == 0x1c && model.lbr == LBR_ARCHITECTURAL) {
		answer(cpu, BIT(NR_LBR / 8 - 1), LBR_ALL_FILTERS, LBR_ALL_INFO, 0);
	} else if (leaf == 0x23 && has_arch_pebs()) {
		answer_perfmon_extension(cpu, subleaf);
	}
}

static void answer_as_amd(struct cpu *cpu, u32 leaf)
{
	if (leaf == 0x80000001)
		add_features(cpu, CX, AMD_IBS | AMD_CORE_COUNTERS);
	else if (leaf == 0x8000001b)
		answer(cpu, AMD_IBS_FEATURES, 0, 0, 0);
	else if (leaf == 0x80000022)
		answer(cpu, AMD_PERFMON_V2_LBR_AND_FREEZE, model.general | NR_AMD_LBR << 4, 0, 0);
}

static void answer_count(struct cpu *cpu, u64 count)
{
	answer(cpu, 0, count, 0, count >> 32);
}

static void control(struct cpu *cpu, enum control_request request, u32 first, u32 second)
{
	switch (request) {
	case CONTROL_FOLLOW:
		settings.following = first && settings.truth;
		for (int i = 0; i < qemu_plugin_num_vcpus(); i++)
			cpus[i].switches->watch = WATCH_ALL;
		break;
	case CONTROL_WINDOW:
		settings.window_min = first;
		settings.window_max = second;
		break;
	case CONTROL_PT_LOSS:
		settings.pt_loss = first;
		break;
	case CONTROL_LBR_LEAD:
		settings.lbr_lead = first;
		break;
	case CONTROL_METER:
		answer_count(cpu, meter_read(cpu, first % NR_METER_PLACES));
		break;
	case CONTROL_SWEEP:
		/* Turning it off leaves its counts to be read. */
		if (first)
			sweep_restart();
		settings.sweep = first;
		break;
	case CONTROL_SWEEP_COUNT:
		answer_count(cpu, sweep_read(first % NR_SWEEP_COUNTS));
		break;
	default:
		return;
	}
	guest_set_reg(cpu, AX, CONTROL_DONE);
}

void cpuid_finish(struct cpu *cpu)
{
	u32 leaf = cpu->hook_ax;

	if (leaf == CONTROL_LEAF)
		control(cpu, cpu->hook_cx, cpu->hook_bx, cpu->hook_dx);
	else if (leaf == 0x80000007)
		add_features(cpu, DX, INVARIANT_TSC);
	else if (model.amd)
		answer_as_amd(cpu, leaf);
	else
		answer_as_intel(cpu, leaf, cpu->hook_cx);
}
