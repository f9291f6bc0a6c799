// SPDX-License-Identifier: GPL-2.0-only
/* Intel PT packets, and the order in which buffered ones come out. */
#include "softpmu.h"

/* Opcodes, least significant byte first. */
#define TIP_PGD 0x01
#define TSC 0x19
#define MTC 0x59
#define MODE_64 0x0199
#define MODE_32 0x0299
#define CBR 0x0302
#define PSBEND 0x2302
#define TMA 0x7302
#define LONG_TNT 0xa302
#define OVF 0xf302
#define PSB_HALF 0x8202820282028202ULL

/* The TNT buffer holds its bits below a leading one, as the packet does. */
#define TNT_EMPTY 1
#define SHORT_TNT_BITS 6
#define LONG_TNT_BITS 47

#define MAX_MTC_STEP INT8_MAX
#define MTC_PERIOD(ctl) ((ctl) >> 14 & 15)
#define CYC_THRESHOLD(ctl) (BIT((ctl) >> 19 & 15) / 2)

/* The core runs at the TSC's rate, so its cycles are wall time like all the rest. */
static void put_cyc_until(struct pt *pt, u64 tsc)
{
	u64 cycles = tsc - pt->last_cyc;

	if (!(pt->ctl & PT_CTL_CYC) || tsc <= pt->last_cyc || cycles < CYC_THRESHOLD(pt->ctl))
		return;
	pt->last_cyc = tsc;
	pt_output(pt, (cycles & 31) << 3 | (cycles > 31) << 2 | 3, 1);
	for (cycles >>= 5; cycles; cycles >>= 7)
		pt_output(pt, (cycles & 127) << 1 | (cycles > 127), 1);
}

static void put_cyc(struct cpu *cpu)
{
	put_cyc_until(&cpu->pt, cpu->pt.now);
}

static void put_ip(struct pt *pt, enum pt_ip_packet type, u64 ip)
{
	u64 changed = pt->need_full_ip ? UINT64_MAX : ip ^ pt->last_ip;
	int words = changed >> 32 ? 3 : changed >> 16 ? 2 : 1;

	pt_output(pt, type | words << 5 | ip << 8, 1 + 2 * words);
	pt->last_ip = ip;
	pt->need_full_ip = false;
}

/* Writes the pending TNT bits, then the TIPs that were deferred behind them. */
void pt_packet_flush(struct cpu *cpu)
{
	struct pt *pt = &cpu->pt;

	if (pt->tnt > TNT_EMPTY) {
		put_cyc(cpu);
		if (pt->tnt >> (SHORT_TNT_BITS + 1))
			pt_output(pt, LONG_TNT | pt->tnt << 16, 8);
		else
			pt_output(pt, pt->tnt << 1, 1);
	}
	pt->tnt = TNT_EMPTY;
	for (u32 i = 0; i < pt->nr_deferred; i++)
		put_ip(pt, PT_TIP, pt->deferred[i]);
	pt->nr_deferred = 0;
}

void pt_packet_tnt(struct cpu *cpu, bool taken)
{
	struct pt *pt = &cpu->pt;

	pt->tnt = pt->tnt << 1 | taken;
	if (pt->tnt >> (pt->long_tnt ? LONG_TNT_BITS : SHORT_TNT_BITS))
		pt_packet_flush(cpu);
}

void pt_packet_ip(struct cpu *cpu, enum pt_ip_packet type, u64 ip)
{
	pt_packet_flush(cpu);
	if (type != PT_FUP)
		put_cyc(cpu);
	put_ip(&cpu->pt, type, ip);
}

/* The TIP of a near indirect jump or call, the only kind that may be deferred. */
void pt_packet_indirect(struct cpu *cpu, u64 ip)
{
	struct pt *pt = &cpu->pt;

	if (pt->defer_tips && pt->tnt > TNT_EMPTY && pt->nr_deferred < PT_MAX_DEFERRED)
		pt->deferred[pt->nr_deferred++] = ip;
	else
		pt_packet_ip(cpu, PT_TIP, ip);
}

void pt_packet_disable(struct cpu *cpu)
{
	pt_packet_flush(cpu);
	put_cyc(cpu);
	pt_output(&cpu->pt, TIP_PGD, 1);
}

void pt_packet_mode(struct cpu *cpu, u64 ip, bool always)
{
	bool compat = cpu->compat && !is_kernel(ip);

	if (!always && compat == cpu->pt.compat)
		return;
	pt_packet_flush(cpu);
	pt_output(&cpu->pt, compat ? MODE_32 : MODE_64, 2);
	cpu->pt.compat = compat;
}

static void put_tsc(struct cpu *cpu)
{
	u64 tsc = cpu->pt.now, crystal = tsc / TSC_PER_CRYSTAL_TICK;
	struct pt *pt = &cpu->pt;

	pt->last_mtc = crystal >> MTC_PERIOD(pt->ctl);
	if (!(pt->ctl & PT_CTL_TSC))
		return;
	pt_packet_flush(cpu);
	put_cyc(cpu);
	pt_output(pt, TSC | tsc << 8, 8);
	if (pt->ctl & PT_CTL_MTC)
		pt_output(pt, TMA | (crystal & 0xffff) << 16 | tsc % TSC_PER_CRYSTAL_TICK << 40, 7);
}

void pt_packet_start(struct cpu *cpu)
{
	put_tsc(cpu);
	pt_output(&cpu->pt, CBR | CORE_BUS_RATIO << 16, 4);
	cpu->pt.need_full_ip = true;
}

/*
 * The crystal runs out of context too. A CPU may drop MTC packets if their eight bits cannot wrap
 * unseen, and this one drops all that it may: the guest is slow, and they would swamp its trace.
 */
void pt_packet_mtc(struct cpu *cpu)
{
	struct pt *pt = &cpu->pt;
	u64 period = (u64)TSC_PER_CRYSTAL_TICK << MTC_PERIOD(pt->ctl), now = pt->now / period;

	while ((pt->ctl & PT_CTL_MTC) && pt->last_mtc < now) {
		pt->last_mtc = MIN(now, pt->last_mtc + MAX_MTC_STEP);
		put_cyc_until(pt, pt->last_mtc * period);
		pt_output(pt, MTC | (pt->last_mtc & 0xff) << 8, 2);
		if (pt->staged >= PT_STAGE_SIZE)
			pt_output_drain(cpu);
	}
}

void pt_packet_psb(struct cpu *cpu, bool with_ip, u64 ip)
{
	struct pt *pt = &cpu->pt;

	pt_packet_flush(cpu);
	pt_output(pt, PSB_HALF, 8);
	pt_output(pt, PSB_HALF, 8);
	pt_packet_start(cpu);
	if (with_ip) {
		pt_packet_mode(cpu, ip, true);
		pt_packet_ip(cpu, PT_FUP, ip);
	}
	pt_output(pt, PSBEND, 2);

	/* CPUs differ in these two habits. Mixing them keeps a decoder from relying on either. */
	pt->long_tnt = g_rand_boolean(cpu->random);
	pt->defer_tips = g_rand_boolean(cpu->random) && !(pt->ctl & PT_CTL_CYC);
}

void pt_packet_overflow(struct cpu *cpu)
{
	pt_output(&cpu->pt, OVF, 2);
	put_tsc(cpu);
	cpu->pt.need_full_ip = true;
}
