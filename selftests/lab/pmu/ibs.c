// SPDX-License-Identifier: GPL-2.0-only
/*
 * AMD's instruction-based sampling of ops. It is one more counter, which runs at every privilege
 * level, notes the IP of one instruction, and then stands still until its valid bit is cleared.
 */
#include "softpmu.h"

#define CTL_ENABLE BIT(17)
#define CTL_VALID BIT(18)
#define CTL_COUNT_OPS BIT(19)
#define CTL_PERIOD_LOW 0xffffULL /* in units of 16 */
#define CTL_PERIOD_HIGH (0x7fULL << 20)
#define CTL_COUNT_SHIFT 32
#define CTL_COUNT_MASK (BIT(27) - 1)

static u64 period_of(u64 ctl)
{
	return (ctl & CTL_PERIOD_LOW) << 4 | (ctl & CTL_PERIOD_HIGH);
}

bool ibs_is_counting(const struct ibs *ibs, enum unit *unit)
{
	*unit = ibs->ctl & CTL_COUNT_OPS ? UNIT_INSTRUCTIONS : UNIT_CYCLES;
	return (ibs->ctl & (CTL_ENABLE | CTL_VALID)) == CTL_ENABLE;
}

u64 ibs_read_ctl(const struct cpu *cpu)
{
	u64 period = period_of(cpu->ibs.ctl);
	u64 count = cpu->counters.value[IBS_COUNTER] + period - COUNTER_WRAP;

	return cpu->ibs.ctl | MIN(count, period) << CTL_COUNT_SHIFT;
}

void ibs_write_ctl(struct cpu *cpu, u64 value)
{
	u64 period = period_of(value), count = value >> CTL_COUNT_SHIFT & CTL_COUNT_MASK;

	cpu->ibs.ctl = (u32)value;
	cpu->counters.value[IBS_COUNTER] = COUNTER_WRAP - period + MIN(count, period);
	if (!(value & CTL_VALID))
		counters_acknowledge(cpu, STATUS_IBS);
}

void ibs_record(struct cpu *cpu, u64 event_ip)
{
	cpu->ibs.ip = event_ip;
	cpu->ibs.ctl |= CTL_VALID;
	pmi_arm(cpu, STATUS_IBS);
	execute_update(cpu);
}
