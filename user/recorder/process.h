/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The recorder's own process: its priority, its limits and its signals. */
#ifndef UNSKEW_RECORDER_PROCESS_H
#define UNSKEW_RECORDER_PROCESS_H

#include <signal.h>
#include <sys/resource.h>

#include "base/base.h"

#define NR_IGNORED_SIGNALS 3

struct process {
	int signals; /* readable when one has come */
	bool stop_wanted;
	bool snapshot_wanted;

	/* What to go back to. */
	bool changed;
	int priority;
	struct rlimit files;
	sigset_t mask;
	struct sigaction actions[NR_IGNORED_SIGNALS];
};

/* Call it after the fork, so that the command inherits none of this. @process starts zeroed. */
bool unskew_process_prepare(struct process *process, GError **error);
void unskew_process_take_signals(struct process *process);
/* Undoes all that the command of a later recording would inherit. */
void unskew_process_restore(struct process *process);

#endif
