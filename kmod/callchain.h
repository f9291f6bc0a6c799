/* SPDX-License-Identifier: GPL-2.0-only */
/* The user callchain that perf itself makes for an overflow, to hold against the other witnesses. */
#ifndef UNSKEW_CALLCHAIN_H
#define UNSKEW_CALLCHAIN_H

#include <linux/perf_event.h>

#include "ring.h"

/*
 * Finds the function through which perf makes callchains. It has to be called before an event of a
 * session that asks for them is made. Context: process; may sleep.
 */
int unskew_callchain_prepare(void);
/* Adds to @attr what perf needs to make a callchain, if @config asks for one. Context: any. */
void unskew_callchain_request(struct perf_event_attr *attr, const struct unskew_config *config);
/*
 * Appends perf's callchain to @out. Gives no chain unless perf starts from the registers that the
 * sample has in @user.
 *
 * Context: the overflow handler, once it needs nothing else of @data, which this changes.
 */
struct unskew_chain unskew_callchain_copy(struct unskew_output *out, struct perf_event *event,
					  struct perf_sample_data *data, struct pt_regs *regs,
					  const struct unskew_regs *user);

#endif
