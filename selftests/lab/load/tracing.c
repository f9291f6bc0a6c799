// SPDX-License-Identifier: GPL-2.0-only
/* Tracepoints, ftrace, kprobes and uprobes: trampolines, breakpoints and hooked returns. */
#include <limits.h>

#include "load.h"

/* It has a frame and callees, and only this part calls it. */
#define TRACED "do_getpgid"
#define OUTER "__x64_sys_getpgid"
#define PROBED_BYTES 24

extern const char __executable_start[];

static bool set(const char *path, const char *text)
{
	return !attempt(write_file(path, text) ? 0 : -1, path);
}

static __attribute__((noipa)) void run_traced(void)
{
	if (getpgid(getpid()) < 0)
		exit(1);
}

static void run_with(const char *path, const char *on, const char *off)
{
	if (!set(path, on))
		return;
	run_traced();
	set(path, off);
}

static void use_ftrace(void)
{
	/* To patch every function would take an emulated CPU minutes. */
	if (!set("set_ftrace_filter", "*getpgid"))
		return;
	run_with("current_tracer", "function", "nop");
	run_with("current_tracer", "function_graph", "nop");
	close(open("set_ftrace_filter", O_WRONLY | O_TRUNC));
}

static void run_probes(const char *list)
{
	run_with("events/load/enable", "1", "0");
	set(list, "-:load/");
}

static void use_kprobes(void)
{
	char line[64];

	if (!set("kprobe_events", "r:load/leave " OUTER))
		return;
	/* A probe on each of the first instructions. The kernel refuses one inside an instruction. */
	for (int offset = 0; offset < PROBED_BYTES; offset++) {
		snprintf(line, sizeof(line), "p:load/at%d " TRACED "+%d", offset, offset);
		write_file("kprobe_events", line);
	}
	run_probes("kprobe_events");
}

static void use_uprobes(void)
{
	char path[PATH_MAX] = "", *line;

	if (TRY(readlink(SELF, path, sizeof(path) - 1)) < 0 ||
	    asprintf(&line, "r:load/user %s:%#tx", path,
		     (const char *)run_traced - __executable_start) < 0)
		return;
	if (set("uprobe_events", line))
		run_probes("uprobe_events");
	free(line);
}

void load_tracing(void)
{
	if (TRY(chdir("/sys/kernel/tracing")) || !set("tracing_on", "1"))
		return;
	run_with("events/raw_syscalls/enable", "1", "0");
	use_ftrace();
	use_kprobes();
	use_uprobes();
	read_files("trace");
}
