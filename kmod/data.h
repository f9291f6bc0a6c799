/* SPDX-License-Identifier: GPL-2.0-only */
/* The address, latency and source of the load or store that a precise event has sampled. */
#ifndef UNSKEW_DATA_H
#define UNSKEW_DATA_H

#include <linux/perf_event.h>
#include <uapi/unskew.h>

/* Adds to @attr what perf needs to report the access, if @config asks for it. Context: any. */
void unskew_data_request(struct perf_event_attr *attr, const struct unskew_config *config);
/* Leaves out what the session may not see. Context: the overflow handler, with its arguments. */
struct unskew_data_access unskew_data_read(struct perf_event *event,
					   const struct perf_sample_data *data,
					   const struct pt_regs *regs,
					   const struct unskew_config *config);

#endif
