/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks the kernel about an event, through sessions that never start. */
#ifndef UNSKEW_RECORDER_TRIAL_H
#define UNSKEW_RECORDER_TRIAL_H

#include "recorder/event_list.h"
#include "recorder/request.h"

/* The events of @options, or the default, in perf's spelling. */
const char *unskew_events_asked_for(const struct record_options *options);
/* Those events, as this machine can record them. Clear @list afterwards. */
bool unskew_trial_choose_events(struct event_list *list, const struct record_options *options,
				GError **error);
/* Adds to @levels, of u32, those at which the one event can be recorded. IBS has one, which is 2. */
bool unskew_trial_list_levels(const struct record_options *options, GArray *levels, GError **error);

#endif
