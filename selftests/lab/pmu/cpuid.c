// SPDX-License-Identifier: GPL-2.0-only
/* The CPUID leaves that announce the PMU, and the one through which labctl steers it. */
#include "softpmu.h"

#define LEAF1_DTES64 BIT(2)
#define LEAF1_PDCM BIT(15)
#define LEAF1_DS BIT(21)
#define LEAF7_PT BIT(25)
#define INVARIANT_TSC BIT(8)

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

static void answer_perfmon(struct cpu *cpu, u32 version, u32 general, u32 events, u32 fixed)
{
	const u32 width = __builtin_ctzll(COUNTER_WRAP);

	answer(cpu, version | general << 8 | width << 16 | events << 24, 0,
	       version >= 5 ? BIT(fixed) - 1 : 0, fixed | width << 5);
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
	u32 subleaf = cpu->hook_cx;

	switch (cpu->hook_ax) {
	case 0x1:
		add_features(cpu, CX, LEAF1_DTES64 | LEAF1_PDCM);
		add_features(cpu, DX, LEAF1_DS);
		break;
	case 0x7:
		add_features(cpu, BX, subleaf ? 0 : LEAF7_PT);
		break;
	case 0xa:
		if (settings.icelake)
			answer_perfmon(cpu, 5, 8, 8, 4);
		else
			answer_perfmon(cpu, 4, 4, 7, 3);
		break;
	case 0x14:
		if (subleaf == 0)
			answer(cpu, 1, PT_HAS_PSB_AND_CYC | PT_HAS_MTC, PT_HAS_TOPA_AND_RANGE, 0);
		else if (subleaf == 1)
			answer(cpu, PT_MTC_PERIODS << 16, PT_PSB_PERIODS << 16 | PT_CYC_THRESHOLDS,
			       0, 0);
		break;
	case 0x15:
		/* With no crystal frequency, Linux still measures the TSC's. */
		answer(cpu, 1, TSC_PER_CRYSTAL_TICK, 0, 0);
		break;
	case 0x80000007:
		add_features(cpu, DX, INVARIANT_TSC);
		break;
	case CONTROL_LEAF:
		control(cpu, cpu->hook_cx, cpu->hook_bx, cpu->hook_dx);
		break;
	}
}
