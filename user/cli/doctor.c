// SPDX-License-Identifier: GPL-2.0-or-later
/* Tells what this machine can record, by trying it. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/parse.h"
#include "base/text.h"
#include "cli/options.h"
#include "recorder/attach.h"
#include "recorder/device.h"
#include "recorder/host.h"
#include "recorder/kcore.h"
#include "recorder/trial.h"

#define LABEL_WIDTH 14

static __printf(2, 3) void report(const char *subject, const char *format, ...)
{
	g_autoptr(GString) line = g_string_new(NULL);
	va_list args;

	g_string_printf(line, "%-*s ", LABEL_WIDTH, subject);
	va_start(args, format);
	unskew_text_append_vprintf(line, format, args);
	va_end(args);
	unskew_print(g_string_append_c(line, '\n'));
}

/* Sets up a recording of this process's next exec, which never comes. */
static bool report_trial(const char *subject, const char *name, enum lbr_mode lbr, enum pt_mode pt)
{
	const struct record_options options = {
		.event = name,
		.lbr = lbr,
		.pt = pt,
		.pt_timing = PT_TIMING_DEFAULT,
		.ring_size = CAPTURE_PAGE_SIZE,
		.trace_size = 16 * CAPTURE_PAGE_SIZE,
	};
	struct session session = {};
	g_autoptr(GError) error = NULL;
	struct event_list list;
	const struct event *event = list.events;

	if (!unskew_trial_choose_events(&list, &options, &error) ||
	    !unskew_session_open(&session, &options, &list, &error) ||
	    !unskew_attach_targets(&session, getpid(), &error))
		report(subject, "no: %s", error->message);
	else if (event->level_reason && lbr == LBR_OFF && pt == PT_OFF)
		report(subject, "yes (%s), as %s", event->name, event->level_reason);
	else
		report(subject, "yes (%s)", event->name);
	unskew_session_close(&session);
	unskew_event_list_clear(&list);
	return !error;
}

static void report_machine(const struct unskew_info *module)
{
	g_auto(GStrv) cores = unskew_pmu_list_cores(PMU_DIRECTORY);
	g_autofree char *pmus = g_strjoinv(", ", cores);
	const char *label = g_getenv("UNSKEW_LABEL");
	int max_precise = unskew_machine_max_precise();
	struct capture_info info;

	unskew_info_init(&info);
	unskew_machine_describe(&info, module);
	if (label)
		report("label", "%s", label);
	report("CPU", "%s (%s)", info.cpu_name ?: "unknown", info.cpu_id ?: "unknown");
	report("kernel", "%s", info.kernel_release);
	if (max_precise < 0)
		report("PMU",
		       "none, so only cpu-clock samples; in a virtual machine, pass the PMU through");
	else
		report("PMU", "%s, with precise levels 0 to %d", pmus, max_precise);

	if (unskew_pmu_has_ibs(PMU_DIRECTORY))
		report("PEBS",
		       "none; precise events use IBS, which gives an IP and no second register set");
	else if (max_precise <= 0)
		report("PEBS",
		       "none; precise samples need an Intel CPU that the kernel knows, and mostly bare metal");
	else if (!module)
		report("PEBS", "yes; the module tells the format");
	else if (module->flags & UNSKEW_INFO_PEBS_REGS)
		report("PEBS", "format %s; the LBR describes the %s", info.pebs_format,
		       module->flags & UNSKEW_INFO_LBR_AT_PEBS ? "PEBS record" : "PMI");
	else if (module->flags & UNSKEW_INFO_PEBS)
		report("PEBS", "format %s, with no registers; for exact stacks, drop the p",
		       info.pebs_format);
	else
		report("PEBS",
		       "yes, but the module cannot read its records; load the one that came with this unskew");
	unskew_info_clear(&info);
}

static void report_policy(void)
{
	g_autofree char *lockdown = unskew_device_lockdown();
	s64 paranoid = unskew_sysfs_number(0, "/proc/sys/kernel/perf_event_paranoid");
	int kcore = open(KCORE_PATH, O_RDONLY | O_CLOEXEC);

	if (kcore < 0)
		report("kernel code",
		       "no: " KCORE_PATH ": %s; kernel stacks need root and CONFIG_PROC_KCORE",
		       g_strerror(errno));
	else
		report("kernel code", "readable");
	if (kcore >= 0)
		close(kcore);

	if (!g_strcmp0(lockdown, "confidentiality"))
		report("lockdown",
		       "confidentiality, which forbids sampling; boot with lockdown=integrity");
	else if (!g_strcmp0(lockdown, "integrity"))
		report("lockdown", "integrity, so the module must be signed");
	else
		report("lockdown", "%s",
		       lockdown ?: "not shown; mount securityfs on /sys/kernel/security");

	report("permissions", "%s, perf_event_paranoid is %" PRId64 "%s",
	       geteuid() ? "not root" : "root", paranoid,
	       geteuid() && paranoid > 2 ? "; run as root, or set it to 2" : "");
	report("sample rate", "up to %" PRId64 " a second (kernel.perf_event_max_sample_rate)",
	       unskew_sysfs_number(0, MAX_RATE_PATH));
}

/* sysfs gives the PMU's highest level, which not every event has. */
static void report_levels(const char *subject, const char *name)
{
	const struct record_options options = { .event = name };
	g_autoptr(GArray) levels = g_array_new(FALSE, FALSE, sizeof(u32));
	g_autoptr(GString) text = g_string_new(NULL);

	if (!unskew_trial_list_levels(&options, levels, NULL))
		return;
	for (unsigned int i = 0; i < levels->len; i++)
		g_string_append_printf(text, "%s%u", i ? ", " : "", list_item(levels, i));
	report(subject, "accepted at precise %s", levels->len ? text->str : "none");
}

static bool cycles_can_be_precise(bool cpu_wide)
{
	const struct record_options options = { .event = "cycles:u", .all_cpus = cpu_wide };
	g_autoptr(GArray) levels = g_array_new(FALSE, FALSE, sizeof(u32));

	return unskew_trial_list_levels(&options, levels, NULL) && levels->len > 1;
}

static void report_ibs(void)
{
	if (!cycles_can_be_precise(false) && cycles_can_be_precise(true))
		report("IBS", "only with -a or -C (cycles:upp); for a task it needs Linux 6.2");
	else
		report_trial("IBS", "cycles:upp", LBR_OFF, PT_OFF);
}

static bool report_trials(void)
{
	bool lbr, pt;

	if (!report_trial("recording", NULL, LBR_OFF, PT_OFF))
		return false;
	if (unskew_pmu_has_ibs(PMU_DIRECTORY)) {
		report_ibs();
	} else if (unskew_machine_max_precise() > 0) {
		report_levels("cycles", "cycles:u");
		report_levels("instructions", "instructions:u");
	}
	lbr = report_trial("LBR", NULL, LBR_ANY, PT_OFF);
	report_trial("LBR call stack", NULL, LBR_CALL_STACK, PT_OFF);
	pt = report_trial("PT", NULL, LBR_OFF, PT_FULL);
	if (lbr && pt)
		report_trial("LBR with PT", NULL, LBR_ANY, PT_FULL);
	return true;
}

static void report_untried(void)
{
	s64 depth = MAX(unskew_sysfs_number(0, PMU_DIRECTORY "/cpu/caps/branches"),
			unskew_sysfs_number(0, PMU_DIRECTORY "/cpu_core/caps/branches"));
	bool pt = g_file_test(PMU_DIRECTORY "/intel_pt", G_FILE_TEST_EXISTS);

	report("LBR", "%s", depth ? "present, but untried without the module" : "none");
	report("PT", "%s", pt ? "present, but untried without the module" : "none");
}

int unskew_cmd_doctor(int argc, char **argv)
{
	g_auto(command_line_t) line = {
		.summary =
			"Checks the module, permissions, lockdown, precise levels, PEBS, LBR and Intel PT, and\n"
			"names the cure for what is missing. The exit status is 1 if nothing can be recorded.",
		.examples = "  sudo unskew doctor\n",
		.stray_cure = "run doctor without it",
	};
	g_autoptr(GError) error = NULL;
	struct unskew_info module;
	int fd;

	if (!unskew_options_parse(&line, argc, argv, &error))
		return unskew_exit_with(error);

	fd = unskew_device_open(&module, &error);
	report_machine(fd < 0 ? NULL : &module);
	report_policy();
	if (fd < 0) {
		report("module", "no: %s", error->message);
		report_untried();
		return EXIT_FAILED;
	}
	close(fd);
	report("module", "loaded, ABI %u; the kernel unwinds by %s", module.abi_version,
	       module.flags & UNSKEW_INFO_ORC ? "ORC" : "frame pointers");
	return report_trials() ? EXIT_DONE : EXIT_FAILED;
}
