// SPDX-License-Identifier: GPL-2.0-only
/* AMD's registers: the counters of PerfMonV2, LbrExtV2, and IBS. */
#include "softpmu.h"

#define MSR_DEBUGCTL 0x1d9
#define MSR_LBR_SELECT 0xc000010e
#define MSR_DEBUG_EXTENSION 0xc000010f
#define MSR_GLOBAL_STATUS 0xc0000300
#define MSR_GLOBAL_CTRL 0xc0000301
#define MSR_GLOBAL_STATUS_CLEAR 0xc0000302
#define MSR_COUNTER_PAIRS 0xc0010200 /* a selector, then its count */
#define MSR_LBR_PAIRS 0xc0010300 /* a source, then its target; newest first */
#define MSR_IBS_OP_CTL 0xc0011033
#define MSR_IBS_OP_IP 0xc0011034
#define MSR_IBS_CTL 0xc001103a

#define IBS_LVT_OFFSET_VALID BIT(8)

static bool is_count(u32 msr)
{
	return msr - MSR_COUNTER_PAIRS < 2 * model.general && msr % 2;
}

static u64 *cell_of(struct cpu *cpu, u32 msr)
{
	u32 counter = (msr - MSR_COUNTER_PAIRS) / 2, age = (msr - MSR_LBR_PAIRS) / 2;

	if (counter < model.general)
		return is_count(msr) ? &cpu->counters.value[counter] :
				       &cpu->counters.select[counter];
	if (age < NR_AMD_LBR)
		return (msr % 2 ? cpu->lbr.to : cpu->lbr.from) + lbr_slot(&cpu->lbr, age);
	switch (msr) {
	case MSR_DEBUGCTL:
		return &cpu->debugctl;
	case MSR_LBR_SELECT:
		return &cpu->lbr.select;
	case MSR_DEBUG_EXTENSION:
		return &cpu->lbr.ctl;
	case MSR_GLOBAL_CTRL:
		return &cpu->counters.global_ctrl;
	case MSR_IBS_OP_IP:
		return &cpu->ibs.ip;
	default:
		return NULL;
	}
}

static bool keeps(struct cpu *cpu, u32 msr)
{
	return msr == MSR_GLOBAL_STATUS_CLEAR || msr == MSR_IBS_OP_CTL || cell_of(cpu, msr);
}

static void finish_read(struct cpu *cpu, u32 msr)
{
	const u64 *cell = cell_of(cpu, msr);

	if (msr == MSR_GLOBAL_STATUS)
		guest_set_dx_ax(cpu, cpu->status & ~STATUS_IBS);
	else if (msr == MSR_IBS_OP_CTL)
		guest_set_dx_ax(cpu, ibs_read_ctl(cpu));
	else if (msr == MSR_IBS_CTL)
		guest_set_dx_ax(cpu, IBS_LVT_OFFSET_VALID);
	else if (cell)
		guest_set_dx_ax(cpu, is_count(msr) ? *cell % COUNTER_WRAP : *cell);
}

static void store(struct cpu *cpu, u32 msr, u64 value, u64 ip)
{
	if (msr == MSR_GLOBAL_STATUS_CLEAR)
		counters_acknowledge(cpu, value & ~STATUS_IBS);
	else if (msr == MSR_IBS_OP_CTL)
		ibs_write_ctl(cpu, value);
	else
		*cell_of(cpu, msr) = is_count(msr) ? value % COUNTER_WRAP : value;
}

const struct msrs amd_msrs = { keeps, finish_read, store };
