/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a capture says of its events and of the machine that made it. */
#ifndef UNSKEW_CAPTURE_INFO_H
#define UNSKEW_CAPTURE_INFO_H

#include <linux/perf_event.h>

#include "capture/record.h"

#define MAX_RECORDED_EVENTS 16U

struct event_info {
	char *name; /* in perf's spelling: "cycles:upp" */
	char *programmed; /* what the driver really put in the counter, or NULL */
	u32 type; /* these two as in struct perf_event_attr */
	u64 config;
	u32 precise;
	u64 period; /* one of these two is 0 */
	u64 frequency;
	bool user;
	bool kernel;
	enum lbr_mode lbr;
	bool data; /* it was recorded with -d, so its samples have their data access */
	bool shares_pmis; /* with the other events of its recording */
};

/* AMD's own PMUs give the IP of an earlier instruction, whatever precision was asked for. */
static inline bool is_ibs(const struct event_info *event)
{
	return !strncmp(event->programmed ?: event->name, "ibs_", 4);
}

/* A tracepoint or a uprobe. It is a uprobe if its samples are in user code. */
static inline bool is_probe(const struct event_info *event)
{
	return event->type == PERF_TYPE_TRACEPOINT || g_str_has_prefix(event->name, "uprobe");
}

/* An intel_pt event's config has the bits of IA32_RTIT_CTL. The recorder adds this one, OS. */
#define TRACE_CONFIG_KERNEL BIT(2)

/* What a decoder must know of an Intel PT stream. */
struct trace_info {
	bool present;
	bool snapshot;
	u64 config; /* of the intel_pt event */
	u32 tsc_ctc_numerator; /* CPUID leaf 0x15 */
	u32 tsc_ctc_denominator;
	u32 max_nonturbo_ratio;
	/* From TSC to perf clock, as in struct perf_event_mmap_page; time_mult is 0 if unknown. */
	u32 time_shift;
	u32 time_mult;
	u64 time_zero;
};

/* Whether the kernel is traced, and all of its code is in the capture. */
static inline bool trace_has_kernel(const struct trace_info *trace)
{
	return trace->config & TRACE_CONFIG_KERNEL;
}

static inline u64 tsc_to_time(const struct trace_info *info, u64 tsc)
{
	return info->time_zero + (u64)((__uint128_t)tsc * info->time_mult >> info->time_shift % 64);
}

/* Each string may be NULL. */
struct capture_info {
	GArray *events; /* of struct event_info */
	char *arch; /* as uname -m */
	char *cpu_name;
	char *cpu_id; /* "GenuineIntel,6,94,3" */
	char *microcode;
	char *kernel_release;
	char *pebs_format;
	char *label;
	char *command;
	bool from_perf;
	bool is_monotonic; /* its times are of CLOCK_MONOTONIC, as with perf record -k mono */
	struct trace_info trace;
};

void unskew_info_init(struct capture_info *info);
/* Frees every string too, those of the events included. */
void unskew_info_clear(struct capture_info *info);

static inline struct event_info *info_event(const struct capture_info *info, u32 index)
{
	return &g_array_index(info->events, struct event_info, index);
}

#endif
