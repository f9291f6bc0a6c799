/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef UNSKEW_DEVICE_H
#define UNSKEW_DEVICE_H

/* These two register and remove /dev/unskew. Context: the module's load and unload. */
int unskew_device_init(void);
void unskew_device_exit(void);

#endif
