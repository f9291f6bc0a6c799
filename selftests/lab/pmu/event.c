// SPDX-License-Identifier: GPL-2.0-only
/* The events that the model counts, by their selectors. */
#include "softpmu.h"

/* All but the privilege levels and the bits that control the counter. */
#define INTEL_MEANING 0xff84ffffULL
#define AMD_MEANING 0xfff84ffffULL

/* "Cycles in which fewer than 16 of these retire", which is how precise cycles are spelled. */
#define EVERY_CYCLE 0x10800000
#define LOAD_HELPER 0x8203

enum cores {
	ALL_CORES,
	P_CORES,
	E_CORES,
	AMD_CORES,
};

static const struct {
	u64 select;
	enum unit unit;
	enum cores cores;
} events[] = {
	{ 0x003c, UNIT_CYCLES, ALL_CORES },
	{ 0x013c, UNIT_CYCLES, ALL_CORES }, /* at the reference clock, which is the same here */
	{ 0x00c0, UNIT_INSTRUCTIONS, ALL_CORES },
	{ 0x01c0, UNIT_INSTRUCTIONS, ALL_CORES },
	{ 0x01c2, UNIT_INSTRUCTIONS, ALL_CORES }, /* each is one micro-op */
	{ 0x02c2, UNIT_INSTRUCTIONS, ALL_CORES },
	{ EVERY_CYCLE | 0x00c0, UNIT_CYCLES, ALL_CORES },
	{ EVERY_CYCLE | 0x01c0, UNIT_CYCLES, ALL_CORES },
	{ EVERY_CYCLE | 0x01c2, UNIT_CYCLES, ALL_CORES },
	{ 0x00c4, UNIT_BRANCHES, ALL_CORES },
	{ 0x04c4, UNIT_BRANCHES, P_CORES },
	{ 0x81d0, UNIT_LOADS, ALL_CORES },
	{ 0x01cd, UNIT_TIMED_LOADS, P_CORES },
	{ 0x05d0, UNIT_TIMED_LOADS, E_CORES },
	{ 0x0076, UNIT_CYCLES, AMD_CORES },
	{ 0x00c0, UNIT_INSTRUCTIONS, AMD_CORES },
	{ 0x00c1, UNIT_INSTRUCTIONS, AMD_CORES },
	{ 0x00c2, UNIT_BRANCHES, AMD_CORES },
};

static bool is_among(const struct cpu *cpu, enum cores cores)
{
	if (model.amd)
		return cores == AMD_CORES;
	return cores == ALL_CORES || cores == (is_e_core(cpu) ? E_CORES : P_CORES);
}

/* Otherwise an empty capture would pass for a program that never meets the event. */
static void say_not_modelled(u64 select)
{
	static GHashTable *said;
	static GMutex lock;

	g_mutex_lock(&lock);
	said = said ?: g_hash_table_new(NULL, NULL);
	if (g_hash_table_add(said, GSIZE_TO_POINTER(select)))
		g_printerr(
			"lab: the event r%" PRIx64
			" is not modelled, and counts nothing; use cycles, instructions, branches%s\n",
			select, model.amd ? "" : ", mem-loads or r81d0 for all loads");
	g_mutex_unlock(&lock);
}

bool event_is_load_helper(u64 select)
{
	return model.load_helper && (select & INTEL_MEANING) == LOAD_HELPER;
}

bool event_find_unit(const struct cpu *cpu, u64 select, enum unit *unit)
{
	select &= model.amd ? AMD_MEANING : INTEL_MEANING;
	for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
		if (events[i].select == select && is_among(cpu, events[i].cores)) {
			*unit = events[i].unit;
			return true;
		}
	}
	/* Nobody reads the helper's count. */
	if (!event_is_load_helper(select))
		say_not_modelled(select);
	return false;
}
