/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Leader sampling (:S). Each sample has the counts of its whole group, and stands for what every
 * member has counted since the sample before, as in perf.
 */
#ifndef UNSKEW_CAPTURE_PERF_MEMBERS_H
#define UNSKEW_CAPTURE_PERF_MEMBERS_H

#include "capture/perf/header.h"

/* The table of each counter's last value. */
GHashTable *unskew_perf_counters_new(void);
/* Adds to the reader's members. @record is the sample that @header has been parsed to. */
void unskew_perf_members_find(GHashTable *counters, const struct perf_header *file,
			      const struct perf_event_header *header, const struct record *record);

#endif
