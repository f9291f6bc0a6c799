/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What /proc says of tasks that are already running. */
#ifndef UNSKEW_RECORDER_TASKS_H
#define UNSKEW_RECORDER_TASKS_H

#include "recorder/binaries.h"

/* Both return u32 numbers; the list is empty if the process is gone. */
GArray *unskew_tasks_list_processes(void);
GArray *unskew_tasks_list_threads(u32 pid);
/* Returns 0 if there is no such thread. */
u32 unskew_tasks_process_of(u32 tid);
/* Whether the thread runs; with @whole_process, any of its process. */
bool unskew_tasks_lives(u32 tid, bool whole_process);
/* False if /proc was mounted in another pid namespace. */
bool unskew_tasks_proc_is_ours(void);
/* Adds the names of a process's threads, and its executable mappings, to the capture. */
void unskew_tasks_describe(u32 pid, struct output *output, struct binaries *binaries);

#endif
