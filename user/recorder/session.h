/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's side of a recording: the module's sessions, and the perf events beside them. */
#ifndef UNSKEW_RECORDER_SESSION_H
#define UNSKEW_RECORDER_SESSION_H

#include "recorder/event_list.h"
#include "recorder/ring.h"
#include "recorder/trace_buffer.h"

struct session_cpu {
	struct ring rings[MAX_RECORDED_EVENTS]; /* without control pages if it is not sampled */
	struct stream sideband;
	struct stream changes; /* of the kernel's code; see changes.h */
	struct trace trace;
	struct unskew_stats stats; /* as far as they are in the capture */
};

/* Each event has a session of the module to itself, and so its own rings, losses and times. */
struct sampler {
	const struct event *event;
	int fd;
	struct unskew_config config;
	u64 programmed;
	unsigned int nr_uncounted; /* sampled CPUs of a kind that lacks the event */
};

struct session {
	const struct record_options *options;
	struct sampler samplers[MAX_RECORDED_EVENTS];
	unsigned int nr_samplers;
	struct unskew_info module;
	struct perf_event_attr sideband_attr;
	struct perf_event_attr trace_attr;
	struct trace_info trace_info;
	struct session_cpu *cpus; /* one for each CPU that is present */
	unsigned int nr_cpus;
	s64 started; /* these two on GLib's monotonic clock, or 0 */
	s64 stopped;
};

struct unskew_config unskew_session_config(const struct record_options *options,
					   const struct event *event,
					   const struct unskew_info *module);
struct unskew_counter_request unskew_counter_request(const struct event_counter *counter, int tid,
						     int cpu, u32 flags);

/* Configures the module and maps its rings. Close @session afterwards, even on failure. */
bool unskew_session_open(struct session *session, const struct record_options *options,
			 const struct event_list *events, GError **error);
void unskew_session_enable(struct session *session, bool enable);
/* Both are for one CPU, or with -1 for all. The second is the sum over the events. */
struct unskew_stats unskew_sampler_stats(const struct sampler *sampler, int cpu);
struct unskew_stats unskew_session_stats(const struct session *session, int cpu);
/* The event's time on the PMU so far. It is unknown with the first release's module. */
struct pmu_time unskew_session_pmu_time(const struct session *session, u32 event);
/* Describes the events, the machine and the trace in @info. The events have to be attached. */
void unskew_session_describe(const struct session *session, struct capture_info *info);
void unskew_session_close(struct session *session);

static inline bool cpu_is_sampled(const struct session_cpu *cpu)
{
	return cpu->rings[0].control;
}

static inline bool cpu_is_traced(const struct session_cpu *cpu)
{
	return cpu->trace.stream.attr;
}

#endif
