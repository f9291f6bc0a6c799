/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What this machine is. */
#ifndef UNSKEW_RECORDER_HOST_H
#define UNSKEW_RECORDER_HOST_H

#include <uapi/unskew.h>

#include "capture/info.h"

/* Fills in the architecture, the CPU and the kernel; with @module, the PEBS format too. */
void unskew_machine_describe(struct capture_info *info, const struct unskew_info *module);
/* The highest precise level, or -1 if there is no PMU. */
int unskew_machine_max_precise(void);
/* Spells an event-select value as terms of the cpu PMU. */
char *unskew_machine_spell_selector(u64 selector);

#endif
