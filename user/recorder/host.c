// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/utsname.h>

#include "recorder/host.h"
#include "recorder/pmu.h"

/* The field's value for the first CPU, or NULL. */
static char *cpuinfo_field(const char *cpuinfo, const char *name)
{
	g_autofree char *pattern = g_strdup_printf("^%s\\s*: *(.*)$", name);
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	if (!cpuinfo || !g_regex_match(regex, cpuinfo, 0, &match))
		return NULL;
	return g_match_info_fetch(match, 1);
}

static const char *pebs_kind(const struct unskew_info *module)
{
	if (module->pebs_format == UNSKEW_PEBS_FORMAT_ARCHITECTURAL)
		return "architectural";
	if (module->pebs_format < UNSKEW_PEBS_FORMAT_ADAPTIVE)
		return "fixed";
	return module->flags & UNSKEW_INFO_PEBS_REGS ? "adaptive" : "basic";
}

void unskew_machine_describe(struct capture_info *info, const struct unskew_info *module)
{
	g_autofree char *cpuinfo = unskew_sysfs_text("/proc/cpuinfo");
	g_autofree char *vendor = cpuinfo_field(cpuinfo, "vendor_id");
	g_autofree char *family = cpuinfo_field(cpuinfo, "cpu family");
	g_autofree char *model = cpuinfo_field(cpuinfo, "model");
	g_autofree char *stepping = cpuinfo_field(cpuinfo, "stepping");
	struct utsname system;

	if (!uname(&system)) {
		info->arch = g_strdup(system.machine);
		info->kernel_release = g_strdup(system.release);
	}
	info->cpu_name = cpuinfo_field(cpuinfo, "model name");
	info->microcode = cpuinfo_field(cpuinfo, "microcode");
	if (vendor)
		info->cpu_id = g_strjoin(",", vendor, family, model, stepping, NULL);
	if (module && module->flags & UNSKEW_INFO_PEBS)
		info->pebs_format =
			g_strdup_printf("%u (%s)", module->pebs_format, pebs_kind(module));
}

int unskew_machine_max_precise(void)
{
	return unskew_pmu_max_precise(PMU_DIRECTORY);
}

/* The fields of IA32_PERFEVTSELx, which AMD's selectors share. */
char *unskew_machine_spell_selector(u64 selector)
{
	GString *text = g_string_new(NULL);
	unsigned int counter_mask = (selector >> 24) & 0xff;

	g_string_printf(text, "event=0x%02x,umask=0x%02x", (unsigned int)selector & 0xff,
			(unsigned int)(selector >> 8) & 0xff);
	if (selector & BIT(18))
		g_string_append(text, ",edge");
	if (selector & BIT(23))
		g_string_append(text, ",inv");
	if (counter_mask)
		g_string_append_printf(text, ",cmask=%u", counter_mask);
	return g_string_free(text, FALSE);
}
