/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The events of one recording. */
#ifndef UNSKEW_RECORDER_EVENT_LIST_H
#define UNSKEW_RECORDER_EVENT_LIST_H

#include "capture/info.h"
#include "recorder/event.h"

struct event_list {
	unsigned int nr;
	struct event events[MAX_RECORDED_EVENTS];
};

/*
 * Splits perf's "A,pmu/x,y/,{B,C}:u" into single events, and gives a group's modifiers to each of
 * its members. Returns NULL on failure.
 */
char **unskew_event_split(const char *text, GError **error);
/* Clear @list afterwards, even on failure. */
bool unskew_event_list_parse(struct event_list *list, const char *root, const char *text,
			     GError **error);
void unskew_event_list_clear(struct event_list *list);

#endif
