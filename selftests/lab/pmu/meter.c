// SPDX-License-Identifier: GPL-2.0-only
/* Counts instructions where the guest's own counters cannot: its PMI handler stops them. */
#include "softpmu.h"

void meter_enter_pmi(struct cpu *cpu, u64 ip)
{
	cpu->meter.pmi_from = ip;
}

void meter_count(struct cpu *cpu, const struct block *block, u32 length, const struct boundary *at)
{
	struct meter *meter = &cpu->meter;

	if (!is_kernel(cpu->block_ip))
		meter->pmi_from = 0;
	if (meter->pmi_from)
		meter->instructions[METER_PMI] += length;
	else
		meter->instructions[is_kernel(cpu->block_ip) ? METER_KERNEL : METER_USER] += length;
	if (block->branch >= BRANCH_FAR_RETURN && at->ip == meter->pmi_from)
		meter->pmi_from = 0;
}

/* The first reading starts the meter, which slows this CPU from then on. */
u64 meter_read(struct cpu *cpu, enum meter_place place)
{
	cpu->meter.on = true;
	execute_update(cpu);
	return cpu->meter.instructions[place];
}
