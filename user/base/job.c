// SPDX-License-Identifier: GPL-2.0-or-later
#include <sched.h>
#include <signal.h>

#include "base/job.h"

static GAsyncQueue *offered;
/* These guard the end of a job that the worker has taken. */
static GMutex lock;
static GCond finished;

static void *work(void *unused G_GNUC_UNUSED)
{
	for (struct job *job; (job = g_async_queue_pop(offered));) {
		job->run(job->data);
		g_mutex_lock(&lock);
		job->run = NULL;
		g_cond_signal(&finished);
		g_mutex_unlock(&lock);
	}
	return NULL;
}

static void start_worker(void)
{
	sigset_t blocked, before;
	cpu_set_t allowed;
	GThread *worker;

	/* The call fails only if the machine has more CPUs than fit into a set. */
	if (!sched_getaffinity(0, sizeof(allowed), &allowed) && CPU_COUNT(&allowed) == 1)
		return;
	/* Signals stay with the main thread, but for the faults of a file that is cut while mapped. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);
	pthread_sigmask(SIG_BLOCK, &blocked, &before);
	worker = g_thread_try_new("unskew-worker", work, NULL, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (worker)
		g_thread_unref(worker);
}

void unskew_job_start(struct job *job, void (*run)(void *data), void *data)
{
	if (!offered) {
		offered = g_async_queue_new();
		start_worker();
	}
	*job = (struct job){ run, data };
	g_async_queue_push(offered, job);
}

void unskew_job_wait(struct job *job)
{
	if (offered && g_async_queue_remove(offered, job)) {
		job->run(job->data);
		job->run = NULL;
	}
	g_mutex_lock(&lock);
	while (job->run)
		g_cond_wait(&finished, &lock);
	g_mutex_unlock(&lock);
}
