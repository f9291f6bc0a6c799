/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Work for a second core. The caller keeps away from a job's data until it has waited for it, and the
 * job touches nothing else. So no result can depend on whether there was a second thread.
 */
#ifndef UNSKEW_BASE_JOB_H
#define UNSKEW_BASE_JOB_H

#include "base/base.h"

/* Zeroed, it is one that is done. */
struct job {
	void (*run)(void *data); /* NULL once it is done */
	void *data;
};

/* Offers @run to the process's second thread, which it has if it may use more than one CPU. */
void unskew_job_start(struct job *job, void (*run)(void *data), void *data);
/* If that thread has not got to the job, as on a busy machine, the caller runs it. */
void unskew_job_wait(struct job *job);

#endif
