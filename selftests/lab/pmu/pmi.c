// SPDX-License-Identifier: GPL-2.0-only
/* When the performance interrupt comes, and its delivery through the local APIC. */
#include "softpmu.h"

#define APIC 0xfee00000ULL
#define APIC_ID (APIC + 0x20)
#define APIC_TASK_PRIORITY (APIC + 0x80)
#define APIC_LVT_PERF (APIC + 0x340)
#define LVT_MODE_AND_VECTOR 0x7ff

/* Linux maps its interrupt descriptor table at this fixed address. */
#define IDT 0xfffffe0000000000ULL
#define NMI_GATE (IDT + 2 * 16)

/* The model's assumptions. */
#define MIN_SKID 8
#define MAX_SKID 12
#define MIN_LATENCY_CYCLES 10
#define MAX_LATENCY_CYCLES 200

/* As measured on hardware. */
#define RACES_PER_THOUSAND 3

#define NMI_STACK_SIZE 8192
#define RETRY_INSTRUCTIONS 64
#define STATUS_FROZEN (STATUS_LBR_FROZEN | STATUS_COUNTERS_FROZEN)

void pmi_arm(struct cpu *cpu, u64 status)
{
	u32 min = settings.window_min, max = settings.window_max;

	cpu->status |= status;
	if (cpu->pmi.countdown != NEVER)
		return;
	if (status & STATUS_PRECISE)
		cpu->pmi.countdown = random_between(cpu, min, MAX(min, max));
	else
		cpu->pmi.countdown = random_between(cpu, MIN_SKID, MAX_SKID);
}

/*
 * Timers run on wall time and the guest is slow, so other interrupts overtake the PMI far more
 * often than on hardware. Beyond this ration, the overflow is postponed instead. A sweep has no
 * ration, since the instruction may never run again.
 */
bool pmi_may_race(struct cpu *cpu)
{
	return settings.sweep || cpu->pmi.raced * 1000 < cpu->pmi.raised * RACES_PER_THOUSAND;
}

/*
 * In a sweep, nearly all the time passes between a sampled instruction and its PMI, and so timers
 * would strike there. The APIC's task priority keeps them waiting; it has no hold on an NMI.
 */
void pmi_hold_others(struct cpu *cpu, bool hold)
{
	u32 priority = UINT8_MAX;

	if (cpu->pmi.holding == hold)
		return;
	cpu->pmi.holding = hold;
	if (hold)
		cpu->pmi.task_priority = guest_read_physical(cpu, APIC_TASK_PRIORITY, sizeof(u32));
	else
		priority = cpu->pmi.task_priority;
	guest_write_physical(cpu, APIC_TASK_PRIORITY, &priority, sizeof(priority));
}

static void take_back(struct cpu *cpu)
{
	u32 overflowed = 0;

	for (int i = 0; i < NR_COUNTERS; i++)
		if (cpu->status & counter_status_bit(i))
			overflowed |= BIT(i);
	counters_postpone(cpu, overflowed);
	cpu->status &= STATUS_FROZEN;
	cpu->pmi.countdown = NEVER;
	cpu->pmi.before_user = false;
}

/* An interrupt or a fault has just been taken, in the kernel or out of user mode. */
void pmi_overtaken(struct cpu *cpu, bool kernel)
{
	bool may_race = pmi_may_race(cpu);
	bool plain = !(cpu->status & (STATUS_PRECISE | STATUS_TOPA));

	if (cpu->pmi.countdown == NEVER || cpu->pmi.masked)
		return;
	if (plain && !kernel && !may_race) {
		take_back(cpu);
		return;
	}
	/* Races beyond the ration, as in a long window, are not held against later ones. */
	cpu->pmi.raced += may_race && !settings.sweep;
	if (plain || !cpu->pmi.countdown) {
		cpu->pmi.countdown = random_between(cpu, 0, HANDLER_SPREAD);
		cpu->pmi.before_user = true;
	}
}

void pmi_raise(struct cpu *cpu, u64 ip)
{
	u32 lvt = cpu->status & STATUS_IBS ? cpu->ibs.lvt :
					     guest_read_physical(cpu, APIC_LVT_PERF, sizeof(u32));
	u32 message = lvt & LVT_MODE_AND_VECTOR;
	bool pending = cpu->status & ~STATUS_FROZEN;
	u64 apic_id;

	cpu->pmi.before_user = false;
	cpu->pmi.masked = pending && (lvt & LVT_MASKED);
	cpu->pmi.countdown = cpu->pmi.masked ? RETRY_INSTRUCTIONS : NEVER;
	if (!pending || cpu->pmi.masked)
		return;

	counters_add_latency(cpu, random_between(cpu, MIN_LATENCY_CYCLES, MAX_LATENCY_CYCLES),
			     is_kernel(ip));
	lbr_freeze(cpu);
	if (cpu->debugctl & DEBUGCTL_FREEZE_COUNTERS)
		cpu->status |= STATUS_COUNTERS_FROZEN;
	counters_configure(cpu);
	cpu->pmi.raised++;
	truth_raise(cpu);
	cpu->pmi.handling = true;
	cpu->pmi.in_flight = true;

	/* QEMU's APIC has no PMU input: mask the entry as Intel does, and send ourselves an MSI. */
	lvt |= LVT_MASKED;
	if (!model.amd)
		guest_write_physical(cpu, APIC_LVT_PERF, &lvt, sizeof(lvt));
	apic_id = guest_read_physical(cpu, APIC_ID, sizeof(u32)) >> 24;
	guest_write_physical(cpu, APIC | apic_id << 12, &message, sizeof(message));
	qemu_plugin_set_pc(ip);
}

static u64 nmi_handler(struct cpu *cpu)
{
	u64 low = guest_read_word(cpu, NMI_GATE), high = guest_read_word(cpu, NMI_GATE + 8);

	return high << 32 | low >> 48 << 16 | (u16)low;
}

/*
 * Whether the NMI that has just landed has interrupted another's handler. That runs on the NMI's
 * stack, unless it is for an NMI in user code: then it moves to the task's.
 */
static bool is_nested(struct cpu *cpu, const struct boundary *at)
{
	u64 top = guest_reg(cpu, SP) | 4095;

	return is_kernel(at->ip) && (top - at->sp < NMI_STACK_SIZE ||
				     (cpu->pmi.in_handler && !is_kernel(cpu->pmi.return_ip)));
}

/* An interrupt has gone to @handler. Returns whether it is the PMI. */
bool pmi_lands(struct cpu *cpu, const struct boundary *at, u64 handler)
{
	if (!cpu->pmi.in_flight || handler != nmi_handler(cpu))
		return false;
	cpu->pmi.in_flight = false;
	cpu->pmi.handling = true;
	cpu->pmi.nested = is_nested(cpu, at);
	cpu->pmi.in_handler = true;
	if (cpu->pmi.nested)
		return true;
	cpu->pmi.return_ip = at->ip;
	cpu->pmi.return_sp = at->sp;
	return true;
}

/* Called at each IRET. The handler's own faults end in one too, so test where it leads. */
void pmi_note_return(struct cpu *cpu, const struct boundary *at)
{
	if (!is_kernel(at->ip) ||
	    (at->ip == cpu->pmi.return_ip && guest_reg_at(cpu, at, SP) == cpu->pmi.return_sp)) {
		cpu->pmi.handling = cpu->pmi.in_flight;
		cpu->pmi.in_handler = false;
	}
}
