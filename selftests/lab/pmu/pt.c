// SPDX-License-Identifier: GPL-2.0-only
/* Intel PT: which packets each branch gives, and the overflows of --pt-loss. */
#include "softpmu.h"

#define PSB_BYTES(ctl) (2048ULL << ((ctl) >> 24 & 15))
#define STATUS_BYTES_SHIFT 32
#define STATUS_BYTES (0x1ffffULL << STATUS_BYTES_SHIFT)
#define WRMSR_LENGTH 2
#define MIN_LOST_BRANCHES 10
#define LOST_BRANCH_DECADES 4

static bool is_traced(const struct pt *pt, u64 ip)
{
	return (pt->ctl & PT_CTL_BRANCH) && (pt->ctl & (is_kernel(ip) ? PT_CTL_OS : PT_CTL_USER));
}

static bool psb_is_due(const struct pt *pt)
{
	return pt->written - pt->last_psb >= PSB_BYTES(pt->ctl);
}

static void synchronize(struct cpu *cpu, bool with_ip, u64 ip)
{
	cpu->pt.last_psb = cpu->pt.written;
	cpu->pt.nr_returns = 0;
	pt_packet_psb(cpu, with_ip, ip);
	trace_truth_psb(cpu);
}

/* Erratum BDM70: a PSB+ just before a TIP.PGE has a MODE.Exec and a FUP, as if tracing were on. */
static void synchronize_too_early(struct cpu *cpu, u64 ip)
{
	synchronize(cpu, true, ip);
	cpu->pt.need_full_ip = true;
}

static void enter_context(struct cpu *cpu, u64 ip)
{
	pt_packet_mode(cpu, ip, true);
	pt_packet_ip(cpu, PT_TIP_PGE, ip);
	trace_truth_span(cpu);
}

/* Keeps the CPU's return stack; returns whether the transfer is a return that it predicts. */
static bool compresses(struct pt *pt, const struct transfer *transfer)
{
	if (transfer->branch == BRANCH_INDIRECT_CALL ||
	    (transfer->branch == BRANCH_CALL && transfer->to != transfer->next)) {
		pt->returns[pt->return_top++ % PT_RETURN_STACK] = transfer->next;
		pt->nr_returns = MIN(pt->nr_returns + 1, PT_RETURN_STACK);
	}
	if (transfer->branch != BRANCH_RETURN || !pt->nr_returns)
		return false;
	pt->nr_returns--;
	return pt->returns[--pt->return_top % PT_RETURN_STACK] == transfer->to &&
	       !(pt->ctl & PT_CTL_NO_RET_COMPRESSION);
}

static void trace(struct cpu *cpu, const struct transfer *transfer)
{
	enum branch branch = transfer->branch;

	if (branch == BRANCH_INTERRUPT)
		pt_packet_ip(cpu, PT_FUP, transfer->from);

	if (!cpu->pt.in_context) {
		pt_packet_disable(cpu);
	} else if (compresses(&cpu->pt, transfer)) {
		pt_packet_tnt(cpu, true);
	} else if (branch == BRANCH_CONDITIONAL) {
		pt_packet_tnt(cpu, transfer->to != transfer->next);
	} else if (branch == BRANCH_INDIRECT_JUMP || branch == BRANCH_INDIRECT_CALL) {
		pt_packet_indirect(cpu, transfer->to);
	} else if (branch != BRANCH_JUMP && branch != BRANCH_CALL) {
		pt_packet_mode(cpu, transfer->to, false);
		pt_packet_ip(cpu, PT_TIP, transfer->to);
	}
}

static bool loss_is_due(const struct pt *pt)
{
	u64 interval = settings.pt_loss;

	return interval && pt->written - pt->last_loss >= interval * (100 + pt->loss_jitter) / 125;
}

/* Each order of magnitude is as likely as the next. */
static void begin_loss(struct cpu *cpu)
{
	u64 least = MIN_LOST_BRANCHES;

	for (u64 decade = random_between(cpu, 1, LOST_BRANCH_DECADES); decade > 1; decade--)
		least *= 10;
	pt_packet_flush(cpu);
	cpu->pt.to_lose = random_between(cpu, least, 10 * least);
}

static void end_loss(struct cpu *cpu, u64 ip)
{
	struct pt *pt = &cpu->pt;

	pt_packet_overflow(cpu);
	if (pt->in_context) {
		pt_packet_ip(cpu, PT_FUP, ip);
		trace_truth_span(cpu);
	}
	pt->to_lose = 0;
	pt->nr_returns = 0;
	pt->last_loss = pt->written;
	pt->loss_jitter = random_between(cpu, 0, 50);
}

void pt_transfer(struct cpu *cpu, const struct transfer *transfer)
{
	struct pt *pt = &cpu->pt;
	bool was_in_context = pt->in_context;

	pt->in_context = is_traced(pt, transfer->to);
	if ((pt->status & PT_STATUS_STOPPED) || (!was_in_context && !pt->in_context))
		return;

	pt->now = guest_tsc();
	if (pt->to_lose) {
		if (--pt->to_lose)
			return;
		end_loss(cpu, transfer->to);
	} else if (!was_in_context) {
		pt_packet_mtc(cpu);
		/* The erratum does not say which side's IP the FUP has. */
		if (psb_is_due(pt))
			synchronize_too_early(cpu, g_rand_boolean(cpu->random) ? transfer->from :
										 transfer->to);
		enter_context(cpu, transfer->to);
	} else {
		pt_packet_mtc(cpu);
		trace(cpu, transfer);
		if (pt->in_context && (transfer->branch == BRANCH_INTERRUPT ||
				       is_kernel(transfer->from) != is_kernel(transfer->to)))
			trace_truth_span(cpu);
		else if (pt->in_context)
			trace_truth_branch(cpu, transfer->branch);
		if (pt->in_context && psb_is_due(pt))
			synchronize(cpu, true, transfer->to);
		else if (pt->in_context && loss_is_due(pt))
			begin_loss(cpu);
	}
	if (pt->staged >= MIN(pt->room, PT_STAGE_SIZE))
		pt_output_drain(cpu);
}

/* Only a byte count of zero forces a PSB. The driver clears it at an event's first start. */
static void start(struct cpu *cpu, u64 ip)
{
	struct pt *pt = &cpu->pt;

	pt->last_cyc = pt->now;
	pt->in_context = is_traced(pt, ip);
	if (pt->status & STATUS_BYTES)
		pt_packet_start(cpu);
	else if (pt->in_context)
		synchronize_too_early(cpu, ip - WRMSR_LENGTH);
	else
		synchronize(cpu, false, 0);
	if (pt->in_context)
		enter_context(cpu, ip);
	pt_output_drain(cpu);
}

static void stop(struct cpu *cpu, u64 ip)
{
	bool was_in_context = cpu->pt.in_context;

	cpu->pt.in_context = false;
	if (cpu->pt.to_lose) {
		end_loss(cpu, ip);
	} else if (was_in_context) {
		pt_packet_mtc(cpu);
		pt_packet_ip(cpu, PT_FUP, ip);
		pt_packet_disable(cpu);
	}
	cpu->pt.status &= ~STATUS_BYTES;
	cpu->pt.status |=
		MIN(cpu->pt.written - cpu->pt.last_psb, STATUS_BYTES >> STATUS_BYTES_SHIFT)
		<< STATUS_BYTES_SHIFT;
	pt_output_drain(cpu);
}

void pt_write_ctl(struct cpu *cpu, u64 value, u64 ip)
{
	bool was_on = cpu->pt.ctl & PT_CTL_TRACE, on = value & PT_CTL_TRACE;

	cpu->pt.now = guest_tsc();
	if (was_on && !on)
		stop(cpu, ip);
	cpu->pt.ctl = value;
	if (!was_on && on)
		start(cpu, ip);
}
