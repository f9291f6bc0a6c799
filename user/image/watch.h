/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Binaries are mapped, not read, so writing to one changes what the decoder sees, and cutting one
 * short ends in a signal. This keeps track of the files in use. It is for the whole process, as a
 * signal handler is.
 */
#ifndef UNSKEW_IMAGE_WATCH_H
#define UNSKEW_IMAGE_WATCH_H

#include <sys/stat.h>

#include "base/base.h"

struct watch;

/* @status is from before the file was opened. */
struct watch *unskew_watch_start(const char *path, const struct stat *status);
void unskew_watch_end(struct watch *watch);
/* The path of a file that was written to while it was watched, or NULL. Safe in a signal handler. */
const char *unskew_watch_changed(void);

#endif
