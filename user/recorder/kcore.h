/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the running kernel's image and its modules. */
#ifndef UNSKEW_RECORDER_KCORE_H
#define UNSKEW_RECORDER_KCORE_H

#include "base/base.h"

#define KCORE_PATH "/proc/kcore"

struct kcore;

/* Returns NULL if the file cannot be opened. */
struct kcore *unskew_kcore_open(void);
/* Narrows [@start, @end) to the part of memory that holds @inside. Returns false if none does. */
bool unskew_kcore_narrow(const struct kcore *kcore, u64 inside, u64 *start, u64 *end);
/* All or nothing. Pages that are not mapped read as zeroes. */
bool unskew_kcore_read(const struct kcore *kcore, u64 address, void *buffer, size_t size);
void unskew_kcore_close(struct kcore *kcore);

#endif
