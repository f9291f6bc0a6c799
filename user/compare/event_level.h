/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The precise level in an event's name, as perf spells it. */
#ifndef UNSKEW_COMPARE_EVENT_LEVEL_H
#define UNSKEW_COMPARE_EVENT_LEVEL_H

#include "base/base.h"

/* The name at another level, to be freed: "cycles:upp" at 1 is "cycles:up", and at 0 "cycles:u". */
char *unskew_event_at_level(const char *spelled, u32 precise);

#endif
