// SPDX-License-Identifier: GPL-2.0-only
/* Counts instructions where the guest's own counters cannot: its PMI handler stops them. */
#include "softpmu.h"

void meter_count(struct cpu *cpu, u32 length)
{
	enum meter_place place = is_kernel(cpu->block_ip) ? METER_KERNEL : METER_USER;

	cpu->meter.instructions[cpu->pmi.handling ? METER_PMI : place] += length;
}

/* The first reading starts the meter, which slows this CPU from then on. */
u64 meter_read(struct cpu *cpu, enum meter_place place)
{
	cpu->meter.on = true;
	execute_update(cpu);
	return cpu->meter.instructions[place];
}
