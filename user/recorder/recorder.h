/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One recording, from start to finish. */
#ifndef UNSKEW_RECORDER_RECORDER_H
#define UNSKEW_RECORDER_RECORDER_H

#include "recorder/event_list.h"
#include "recorder/request.h"

struct event_summary {
	u64 samples;
	u64 lost;
	u64 throttles;
	struct pmu_time pmu_time;
};

struct record_summary {
	u64 samples;
	u64 losses[NR_LOSS_KINDS];
	struct pmu_time pmu_time; /* of the event that was on the PMU least */
	struct event_summary events[MAX_RECORDED_EVENTS];
	u64 size;
	GPtrArray *warnings; /* one line each; the recorder owns them */
};

struct recorder;

/* Sets everything up and creates the capture, but does not run the command yet. */
struct recorder *unskew_recorder_new(const struct record_options *options, GError **error);
const struct event_list *unskew_recorder_events(const struct recorder *recorder);
/*
 * Records until the command or the targets end, or SIGINT, SIGTERM or SIGHUP arrives, and finishes
 * the capture. SIGUSR2 stores a snapshot of the trace. @summary is filled in even on failure.
 */
bool unskew_recorder_run(struct recorder *recorder, struct record_summary *summary, GError **error);
/* Ends the command if it still runs. Returns its exit status, or 0 if there was none. */
int unskew_recorder_free(struct recorder *recorder);

#endif
