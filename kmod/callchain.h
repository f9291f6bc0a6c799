/* SPDX-License-Identifier: GPL-2.0-only */
/* The user callchain that perf itself makes for an overflow, to hold against the other witnesses. */
#ifndef UNSKEW_CALLCHAIN_H
#define UNSKEW_CALLCHAIN_H

#include <linux/perf_event.h>

#include "ring.h"

/* May sleep. Call it before an event of a session that asks for callchains is made. */
int unskew_callchain_prepare(void);
void unskew_callchain_request(struct perf_event_attr *attr, const struct unskew_config *config);
/*
 * Gives no chain unless perf starts from the registers that the sample has in @user.
 * Context: the overflow handler, once it needs nothing else of @data, which this changes.
 */
struct unskew_chain unskew_callchain_copy(struct unskew_output *out, struct perf_event *event,
					  struct perf_sample_data *data, struct pt_regs *regs,
					  const struct unskew_regs *user);

#endif
