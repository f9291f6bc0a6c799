// SPDX-License-Identifier: GPL-2.0-only
/* The counters: which of them run, what they count, and when they overflow. */
#include "softpmu.h"

#define SELECT_USER BIT(16)
#define SELECT_OS BIT(17)
#define SELECT_INTERRUPT BIT(20)

#define FIXED_OS BIT(0)
#define FIXED_USER BIT(1)
#define FIXED_INTERRUPT BIT(3)

#define EVENT_CYCLES 0x3c
#define EVENT_PRECISE_DISTRIBUTION 0x01c0

/* Events between an overflow and its PEBS record: an assumption, not a measurement. */
#define MAX_ARMING_DELAY 6

#define IMMINENT_EVENTS 64

u64 counter_status_bit(int counter)
{
	return BIT(counter < NR_GENERAL ? counter : 32 + counter - NR_GENERAL);
}

/* A fixed counter's controls, as a general counter would spell them. */
static u64 select_of(const struct counters *counters, int counter)
{
	u64 fixed;

	if (counter < NR_GENERAL)
		return counters->select[counter];
	fixed = counters->fixed_ctrl >> 4 * (counter - NR_GENERAL);
	return (counter == NR_GENERAL ? EVENT_PRECISE_DISTRIBUTION : EVENT_CYCLES) | SELECT_ENABLE |
	       (fixed & FIXED_OS ? SELECT_OS : 0) | (fixed & FIXED_USER ? SELECT_USER : 0) |
	       (fixed & FIXED_INTERRUPT ? SELECT_INTERRUPT : 0);
}

/* The privilege levels at which a counter runs, as in a select register. */
static u64 levels_of(struct cpu *cpu, int counter, enum unit *unit)
{
	u64 select;

	if (counter == IBS_COUNTER)
		return ibs_is_counting(&cpu->ibs, unit) ? SELECT_USER | SELECT_OS : 0;
	select = select_of(&cpu->counters, counter);
	if (!(cpu->counters.global_ctrl & counter_status_bit(counter)) || !(select & SELECT_ENABLE))
		return 0;
	if (!(select & (SELECT_USER | SELECT_OS)) || !event_find_unit(cpu, select, unit))
		return 0;
	/* The load-latency event is counted by PEBS itself. */
	return *unit != UNIT_TIMED_LOADS || pebs_is_on(&cpu->counters, counter) ? select : 0;
}

static bool is_precise(const struct counters *counters, int counter)
{
	return counter == IBS_COUNTER || pebs_is_on(counters, counter);
}

static void set_trigger(struct cpu *cpu, int counter)
{
	struct counters *counters = &cpu->counters;

	counters->trigger[counter] = COUNTER_WRAP;
	if (is_precise(counters, counter) && !(model.no_arming & counter_status_bit(counter)) &&
	    (u16)select_of(counters, counter) != EVENT_PRECISE_DISTRIBUTION)
		counters->trigger[counter] += random_between(cpu, 1, MAX_ARMING_DELAY);
}

/* The handler clears these bits of the global status, and so has seen to their overflows. */
void counters_acknowledge(struct cpu *cpu, u64 status)
{
	truth_acknowledge(cpu, status & cpu->status);
	cpu->status &= ~status;
}

void counters_configure(struct cpu *cpu)
{
	struct counters *counters = &cpu->counters;

	counters->running[0] = 0;
	counters->running[1] = 0;
	counters->precise = 0;
	counters->of_branches = 0;
	counters->of_loads = 0;
	if (cpu->status & STATUS_COUNTERS_FROZEN)
		return;

	for (int i = 0; i < NR_COUNTERS; i++) {
		u64 levels = levels_of(cpu, i, &counters->unit[i]);

		if (!levels)
			continue;
		if (levels & SELECT_USER)
			counters->running[0] |= BIT(i);
		if (levels & SELECT_OS)
			counters->running[1] |= BIT(i);
		if (is_precise(counters, i))
			counters->precise |= BIT(i);
		if (counters->unit[i] == UNIT_BRANCHES)
			counters->of_branches |= BIT(i);
		if (counters->unit[i] >= UNIT_LOADS) {
			counters->of_loads |= BIT(i);
			settings.showing_loads = true;
		}
		set_trigger(cpu, i);
	}
}

static u64 events_in(const struct block *block, u32 length, enum unit unit)
{
	if (unit == UNIT_BRANCHES)
		return length == block->length && block->branch;
	if (unit >= UNIT_LOADS)
		return block->before[length].loads;
	return unit == UNIT_CYCLES ? block->before[length].cycles : length;
}

/* The number of the block's instructions up to and including the first to trigger a counter. */
u32 counters_due(struct cpu *cpu, const struct block *block, bool kernel)
{
	const struct counters *counters = &cpu->counters;
	u32 length = block->length;

	for (u32 left = counters->running[kernel]; left; left &= left - 1) {
		int i = __builtin_ctz(left);

		while (length > 1 &&
		       counters->value[i] + events_in(block, length - 1, counters->unit[i]) >=
			       counters->trigger[i])
			length--;
	}
	return length;
}

/* Returns those of @overflowing that are due a PEBS or IBS record, which also reloads them. */
u32 counters_overflow(struct cpu *cpu, u32 overflowing)
{
	struct counters *counters = &cpu->counters;

	for (u32 left = overflowing; left; left &= left - 1) {
		int i = __builtin_ctz(left);

		if (is_precise(counters, i)) {
			set_trigger(cpu, i);
			continue;
		}
		counters->value[i] -= MIN(counters->value[i], COUNTER_WRAP);
		if (select_of(counters, i) & SELECT_INTERRUPT)
			pmi_arm(cpu, counter_status_bit(i));
		else
			cpu->status |= counter_status_bit(i);
	}
	return overflowing & counters->precise;
}

/* Returns the counters that have reached their trigger, which in a sweep none does. */
u32 counters_count(struct cpu *cpu, const struct block *block, u32 length, bool kernel)
{
	struct counters *counters = &cpu->counters;
	u32 overflowing = 0;

	for (u32 left = counters->running[kernel]; left; left &= left - 1) {
		int i = __builtin_ctz(left);
		u64 events = events_in(block, length, counters->unit[i]);

		counters->value[i] += events;
		if (settings.sweep)
			counters->value[i] = MIN(counters->value[i], COUNTER_WRAP - 1);
		if (events && counters->value[i] >= counters->trigger[i])
			overflowing |= BIT(i);
	}
	return overflowing;
}

/* Cycles in which nothing retires. They stop short of an overflow, which needs an instruction. */
void counters_add_latency(struct cpu *cpu, u64 cycles, bool kernel)
{
	struct counters *counters = &cpu->counters;

	cpu->cycles += cycles;
	for (int i = 0; i < NR_COUNTERS; i++)
		if ((counters->running[kernel] & BIT(i)) && counters->unit[i] == UNIT_CYCLES &&
		    counters->value[i] < COUNTER_WRAP)
			counters->value[i] = MIN(counters->value[i] + cycles, COUNTER_WRAP - 1);
}

/* Takes back an overflow that an interrupt has overtaken, so that it soon comes again. */
void counters_postpone(struct cpu *cpu, u32 counters)
{
	for (int i = 0; i < NR_COUNTERS; i++)
		if (counters & BIT(i))
			cpu->counters.value[i] = COUNTER_WRAP - 1;
}

/*
 * Cutting a block (see cut.c) takes so long that timer interrupts often strike just before an
 * overflow. All those overflows would fall on the handler's first instructions, so spread them.
 */
void counters_spread(struct cpu *cpu)
{
	struct counters *counters = &cpu->counters;

	for (int i = 0; i < NR_COUNTERS; i++)
		if ((counters->running[1] & BIT(i)) &&
		    counters->value[i] + IMMINENT_EVENTS >= counters->trigger[i])
			counters->trigger[i] += random_between(cpu, 0, HANDLER_SPREAD);
}
