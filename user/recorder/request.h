/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What to record. */
#ifndef UNSKEW_RECORDER_REQUEST_H
#define UNSKEW_RECORDER_REQUEST_H

#include "capture/record.h"

#define DEFAULT_PERIOD 2000003
#define DEFAULT_CLOCK_FREQUENCY 999
#define DEFAULT_STACK_SIZE (64U << 10)
#define DEFAULT_FP_MAX_FRAME (1U << 20)

enum pt_mode {
	PT_FULL,
	PT_SNAPSHOT,
	PT_OFF,
};

/* Each includes the ones before it. */
enum pt_timing {
	PT_TIMING_TSC,
	PT_TIMING_MTC,
	PT_TIMING_CYC,
	PT_TIMING_DEFAULT,
};

struct record_options {
	const char *event; /* a list in perf's spelling, or NULL for the default */
	u64 period; /* at most one of these two is set */
	u64 frequency;
	const char *path;
	const char *command_line; /* to store in the capture */

	/* Each list is of u32, or NULL. With no other target, the command is the target. */
	GArray *pids;
	GArray *tids;
	GArray *cpus;
	bool all_cpus;
	char **command; /* or NULL */

	u32 stack_size;
	u32 user_regs; /* those asked for, beyond what unwinding needs */
	bool fp;
	bool callchain;
	bool data;
	u32 fp_max_frame;
	bool fp_switches; /* a walk goes on where a frame pointer leads to another stack */
	enum lbr_mode lbr;
	enum pt_mode pt;
	enum pt_timing pt_timing;
	bool pt_noretcomp;
	bool pt_kernel;
	bool embed;
	u32 ring_size; /* powers of two, or 0 for the default */
	u32 trace_size;
};

static inline bool options_cpu_wide(const struct record_options *options)
{
	return options->all_cpus || options->cpus;
}

static inline bool options_attach(const struct record_options *options)
{
	return options_cpu_wide(options) || options->pids || options->tids;
}

#endif
