/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The events of the CPU vendors' tables, such as mem_inst_retired.all_loads, from libpfm4. */
#ifndef UNSKEW_RECORDER_VENDOR_H
#define UNSKEW_RECORDER_VENDOR_H

#include "recorder/pmu.h"

/* Whether the core PMU whose sysfs type is @pmu_type has the event. Only then is @config set. */
bool unskew_vendor_find(const char *name, u32 pmu_type, u64 config[NR_CONFIGS]);
/* Why no PMU has @name, as a clause to be freed. */
char *unskew_vendor_explain(const char *name);

#endif
