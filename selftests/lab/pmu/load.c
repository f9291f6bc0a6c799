// SPDX-License-Identifier: GPL-2.0-only
/*
 * Loads. Their addresses are those that QEMU reads from. It has no caches, so where a load was
 * served from is drawn at random.
 */
#include "softpmu.h"

#define THRESHOLD_MASK 0xffff

/* The sources are the SDM's encodings. The latencies are assumptions. */
static const struct level {
	const char *name;
	u64 source, least_latency, most_latency;
} levels[] = {
	{ "L1", 0x1, 5, 9 },
	{ "L2", 0x3, 14, 24 },
	{ "L3", 0x4, 40, 90 },
	{ "RAM", 0xa, 200, 400 },
};

/* A wide load is several accesses for QEMU, of which the first has its address. */
static void note_access(unsigned int index, qemu_plugin_meminfo_t info, u64 address, void *data)
{
	struct load *load = &cpus[index].load;

	if (load->index != GPOINTER_TO_UINT(data))
		*load = (struct load){ GPOINTER_TO_UINT(data), address };
}

void load_register(struct qemu_plugin_insn *handle, u32 index)
{
	qemu_plugin_register_vcpu_mem_cb(handle, note_access, QEMU_PLUGIN_CB_NO_REGS,
					 QEMU_PLUGIN_MEM_R, GUINT_TO_POINTER(index + 1));
}

/* Linux says that the event then misbehaves, but not how. */
static void check_helper(const struct cpu *cpu)
{
	static atomic_flag said = ATOMIC_FLAG_INIT;
	const struct counters *counters = &cpu->counters;

	if (!model.load_helper || is_e_core(cpu))
		return;
	for (int i = 0; i < NR_GENERAL; i++)
		if (event_is_load_helper(counters->select[i]) &&
		    (counters->select[i] & SELECT_ENABLE) && (counters->global_ctrl & BIT(i)))
			return;
	if (!atomic_flag_test_and_set(&said))
		g_printerr(
			"lab: mem-loads ran without mem-loads-aux, which this CPU needs; count both\n");
}

/* Every load counts for the load-latency event, so each takes longer than its threshold. */
static void draw_level(struct cpu *cpu, struct data_access *data)
{
	u64 threshold = cpu->counters.latency_threshold & THRESHOLD_MASK;
	const struct level *level = levels, *last = levels + G_N_ELEMENTS(levels) - 1;

	while (level < last && (level->most_latency <= threshold || g_rand_boolean(cpu->random)))
		level++;
	data->level = level->name;
	data->source = level->source;
	data->latency = random_between(cpu, level->least_latency, level->most_latency);
	data->latency = MIN(MAX(data->latency, threshold + 1), THRESHOLD_MASK);
}

struct data_access load_describe(struct cpu *cpu, u32 counters)
{
	struct data_access data = { .address = counters ? cpu->load.address : 0 };

	for (; counters && !data.level; counters &= counters - 1) {
		if (cpu->counters.unit[__builtin_ctz(counters)] != UNIT_TIMED_LOADS)
			continue;
		check_helper(cpu);
		draw_level(cpu, &data);
	}
	return data;
}
