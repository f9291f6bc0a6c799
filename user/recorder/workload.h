/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command to record, which is held back until its counters are in place. */
#ifndef UNSKEW_RECORDER_WORKLOAD_H
#define UNSKEW_RECORDER_WORKLOAD_H

#include <sys/types.h>

#include "base/base.h"

struct workload {
	char **argv;
	pid_t pid; /* 0 if there is none, or once it has been waited for */
	int channel;
	int status; /* as a shell would report it */
};

/* With @quiet_stdout, the command's standard output goes to standard error. */
bool unskew_workload_prepare(struct workload *workload, char **argv, bool quiet_stdout,
			     GError **error);
bool unskew_workload_start(struct workload *workload, GError **error);
bool unskew_workload_has_exited(struct workload *workload);
/* Ends the command, if it still runs, with SIGTERM, and waits for it. */
void unskew_workload_end(struct workload *workload);

#endif
