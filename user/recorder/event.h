/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Events, in perf's spelling. */
#ifndef UNSKEW_RECORDER_EVENT_H
#define UNSKEW_RECORDER_EVENT_H

#include "recorder/pmu.h"

#define MAX_EVENT_COUNTERS 4

struct event_counter {
	const char *pmu; /* NULL for a clock */
	u32 type; /* as in struct perf_event_attr */
	u64 config[NR_CONFIGS];
	u64 helper; /* the config of an event that has to count beside it, or 0 */
	GArray *cpus; /* those that this kind of core has, or NULL for all */
};

struct event {
	char *name;
	char *stem; /* the name up to its modifiers */
	u32 precise;
	u64 period; /* from its own terms; at most one of these two is set */
	u64 frequency;
	bool user;
	bool kernel;
	bool is_clock;
	bool needs_pebs; /* it counts nothing at precise 0 */
	bool level_is_open; /* @precise is the highest that may work, and can be lowered */
	const char *level_reason; /* why it was, or NULL */
	GPtrArray *warnings; /* one line each */
	unsigned int nr_counters; /* one for each core PMU that has the event */
	struct event_counter counters[MAX_EVENT_COUNTERS];
	unsigned int nr_spares; /* one for each PMU without CPUs, in case an offline CPU is its */
	struct event_counter spares[MAX_EVENT_COUNTERS];
};

/* Refuses what the PMUs under @root cannot do. Clear @event afterwards, even on failure. */
bool unskew_event_parse(struct event *event, const char *root, const char *text, GError **error);
/* The most precise user-mode cycles event, or without a PMU the clock. */
const char *unskew_event_default(const char *root);
void unskew_event_set_level(struct event *event, u32 level);
void unskew_event_warn_of_lack(struct event *event, const char *pmu);
void unskew_event_drop_counter(struct event *event, unsigned int index);
void unskew_event_clear(struct event *event);

#endif
