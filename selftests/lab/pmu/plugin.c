// SPDX-License-Identifier: GPL-2.0-only
/* The plugin's entry point and options. */
#include "softpmu.h"

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

struct model model;
struct settings settings;
struct cpu cpus[MAX_CPUS];
struct qemu_plugin_scoreboard *scoreboard;

static void init_cpu(unsigned int index, void *unused)
{
	const u32 seed[] = { settings.seed, index };
	struct cpu *cpu = &cpus[index];

	cpu->index = index;
	cpu->random = g_rand_new_with_seed_array(seed, G_N_ELEMENTS(seed));
	cpu->pmi.countdown = NEVER;
	cpu->ibs.lvt = LVT_MASKED;
	cpu->invalid_opcode_entry = NEVER;
	cpu->counters.global_ctrl = BIT(model.general) - 1;
	guest_init(cpu);
	/* The scoreboard can move as it grows. No CPU runs before all have been here. */
	for (int i = 0; i < qemu_plugin_num_vcpus(); i++)
		cpus[i].switches = qemu_plugin_scoreboard_find(scoreboard, i);
	cpu->switches->learning_tsc = index == 0;
	cpu->switches->watch = WATCH_ALL;
}

static bool parse_number(const char *text, u32 *number)
{
	guint64 value;

	if (!g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX, &value, NULL))
		return false;
	*number = value;
	return true;
}

static bool parse_window(const char *text)
{
	g_auto(GStrv) bounds = g_strsplit(text, ":", 0);
	u32 min, max;

	if (g_strv_length(bounds) != 2 || !parse_number(bounds[0], &min) ||
	    !parse_number(bounds[1], &max))
		return false;
	settings.window_min = min;
	settings.window_max = max;
	return min <= max;
}

static u64 *find_property(const char *name)
{
	static const struct {
		const char *name;
		u64 *value;
	} properties[] = {
		{ "perfmon", &model.perfmon },
		{ "general", &model.general },
		{ "fixed", &model.fixed },
		{ "pebs_format", &model.pebs_format },
		{ "baseline", &model.baseline },
		{ "no_arming", &model.no_arming },
		{ "lbr", &model.lbr },
		{ "pt", &model.pt },
		{ "hybrid", &model.hybrid },
		{ "amd", &model.amd },
		{ "split_latency", &model.split_latency },
		{ "load_helper", &model.load_helper },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(properties); i++)
		if (!strcmp(name, properties[i].name))
			return properties[i].value;
	return NULL;
}

static bool parse_option(const char *name, const char *value)
{
	u64 *property = find_property(name);
	u32 bytes;

	if (property)
		return g_ascii_string_to_unsigned(value, 10, 0, UINT64_MAX, property, NULL);
	if (!strcmp(name, "truth")) {
		settings.truth = fopen(value, "we");
		return settings.truth;
	}
	if (!strcmp(name, "trace-truth")) {
		settings.trace_truth = fopen(value, "we");
		return settings.trace_truth;
	}
	if (!strcmp(name, "pt-loss") && parse_number(value, &bytes)) {
		settings.pt_loss = bytes;
		return true;
	}
	if (!strcmp(name, "seed"))
		return parse_number(value, &settings.seed);
	return !strcmp(name, "window") && parse_window(value);
}

static bool suits(const qemu_info_t *info)
{
	if (info->version.cur != QEMU_PLUGIN_VERSION) {
		g_printerr("softpmu: unknown QEMU plugin API %d; use a QEMU with version %d\n",
			   info->version.cur, QEMU_PLUGIN_VERSION);
		return false;
	}
	if (!info->system_emulation || strcmp(info->target_name, "x86_64") != 0 ||
	    info->system.max_vcpus > MAX_CPUS) {
		g_printerr("softpmu: needs qemu-system-x86_64 with at most %d CPUs\n", MAX_CPUS);
		return false;
	}
	return true;
}

int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info, int argc, char **argv)
{
	if (!suits(info))
		return 1;
	for (int i = 0; i < argc; i++) {
		g_auto(GStrv) option = g_strsplit(argv[i], "=", 2);

		if (g_strv_length(option) != 2 || !parse_option(option[0], option[1])) {
			g_printerr("softpmu: cannot use the option %s\n", argv[i]);
			return 1;
		}
	}

	scoreboard = qemu_plugin_scoreboard_new(sizeof(struct switches));
	qemu_plugin_register_vcpu_init_cb(id, init_cpu, NULL);
	qemu_plugin_register_vcpu_tb_trans_cb(id, block_translate, NULL);
	qemu_plugin_register_vcpu_discon_cb(
		id, QEMU_PLUGIN_DISCON_INTERRUPT | QEMU_PLUGIN_DISCON_EXCEPTION, execute_interrupt,
		NULL);
	qemu_plugin_register_vcpu_idle_cb(id, cut_idle, NULL);
	qemu_plugin_register_flush_cb(id, block_flush, NULL);
	qemu_plugin_register_atexit_cb(id, truth_finish, NULL);
	return 0;
}
