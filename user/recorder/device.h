/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens /dev/unskew, and explains why it cannot be opened. */
#ifndef UNSKEW_RECORDER_DEVICE_H
#define UNSKEW_RECORDER_DEVICE_H

#include <uapi/unskew.h>

#include "base/base.h"

/* Returns a new session's descriptor, or -1. */
int unskew_device_open(struct unskew_info *info, GError **error);
/* Whether @error says that the module is not loaded. */
bool unskew_device_error_is_absence(const GError *error);
/* The mode in force: "none", "integrity" or "confidentiality"; NULL if the kernel does not say. */
char *unskew_device_lockdown(void);

#endif
