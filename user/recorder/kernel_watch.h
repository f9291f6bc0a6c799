/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps the capture's picture of the kernel, its names and its code, in step with the samples. */
#ifndef UNSKEW_RECORDER_KERNEL_WATCH_H
#define UNSKEW_RECORDER_KERNEL_WATCH_H

#include "recorder/kernel_code.h"

struct kernel;

/* Stores the symbols. Whatever cannot be read gives a warning. */
struct kernel *unskew_kernel_new(struct session *session, struct output *output);
/* Stores all of the kernel's code, and from then on all that is added to it. */
bool unskew_kernel_store_for_trace(struct kernel *kernel, GError **error);
/* Stores what has changed up to @time. */
void unskew_kernel_store_changes(struct kernel *kernel, u64 time);
/* Call before storing samples that were taken since the last call. */
void unskew_kernel_look(struct kernel *kernel, bool cpu_arrived);
/* Stores what has changed up to the time of @sample, and the code that it needs. */
void unskew_kernel_store_for(struct kernel *kernel, const struct record *sample);
void unskew_kernel_free(struct kernel *kernel);

#endif
