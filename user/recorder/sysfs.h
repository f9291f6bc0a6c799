/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Small files of /sys and /proc, named by a format. */
#ifndef UNSKEW_RECORDER_SYSFS_H
#define UNSKEW_RECORDER_SYSFS_H

#include "capture/record.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices"
#define MAX_RATE_PATH "/proc/sys/kernel/perf_event_max_sample_rate"

/* Returns the contents without surrounding space, or NULL. */
char *unskew_sysfs_text(const char *format, ...) __printf(1, 2);
/* Returns the decimal number in the file, or @fallback. */
s64 unskew_sysfs_number(s64 fallback, const char *format, ...) __printf(2, 3);
/* Returns the CPU numbers that a file lists, as u32, or NULL. */
GArray *unskew_sysfs_cpus(const char *format, ...) __printf(1, 2);
/* Returns the build-id in a file of ELF notes, or one without a size. */
struct build_id unskew_sysfs_build_id(const char *format, ...) __printf(1, 2);

#endif
