// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/clock.h"

#define TSC_PACKET_MASK (BIT(56) - 1)
#define MTC_PERIOD(config) ((config) >> 14 & 15)

u64 unskew_tsc_to_time(const struct trace_info *info, u64 tsc)
{
	return info->time_zero + (u64)((__uint128_t)tsc * info->time_mult >> info->time_shift % 64);
}

void unskew_pt_clock_init(struct pt_clock *clock, const struct trace_info *info, u64 near)
{
	__uint128_t scaled = (__uint128_t)(near - info->time_zero) << info->time_shift % 64;

	*clock = (struct pt_clock){ .info = info };
	if (near && info->time_mult)
		clock->tsc_high = (u64)(scaled / info->time_mult) & ~TSC_PACKET_MASK;
}

static void set_tsc(struct pt_clock *clock, u64 tsc)
{
	clock->tsc = tsc;
	clock->time = unskew_tsc_to_time(clock->info, tsc);
	clock->ticked = true;
}

/* An MTC packet holds eight bits of the crystal counter, and a TMA packet its low sixteen. */
static void apply_mtc(struct pt_clock *clock, u8 bits)
{
	const struct trace_info *info = clock->info;
	u32 shift = MTC_PERIOD(info->config), crystal = (u32)bits << shift;
	u32 mask = (256U << shift) - 1;

	if (!clock->crystal_tsc || !info->tsc_ctc_denominator)
		return;
	if (clock->crystal_tsc <= clock->stamp)
		mask &= UINT16_MAX;
	clock->crystal_tsc += (u64)((crystal - clock->crystal) & mask) * info->tsc_ctc_numerator /
			      info->tsc_ctc_denominator;
	clock->crystal = crystal;
	set_tsc(clock, MAX(clock->crystal_tsc, clock->stamp));
}

void unskew_pt_clock_apply(struct pt_clock *clock, const struct pt_packet *packet)
{
	switch (packet->type) {
	case ppt_tsc:
		clock->stamp = clock->tsc_high | packet->payload.tsc.tsc;
		set_tsc(clock, clock->stamp);
		break;
	case ppt_tma:
		clock->crystal = packet->payload.tma.ctc;
		clock->crystal_tsc = clock->stamp - packet->payload.tma.fc;
		break;
	case ppt_mtc:
		apply_mtc(clock, packet->payload.mtc.ctc);
		break;
	case ppt_cbr:
		clock->core_ratio = packet->payload.cbr.ratio;
		break;
	case ppt_cyc:
		if (clock->core_ratio && clock->tsc)
			set_tsc(clock, clock->tsc + packet->payload.cyc.value *
							    clock->info->max_nonturbo_ratio /
							    clock->core_ratio);
		break;
	case ppt_ovf:
		/* The crystal's eight bits may have wrapped while packets were dropped. */
		clock->crystal_tsc = 0;
		break;
	default:
		break;
	}
}
