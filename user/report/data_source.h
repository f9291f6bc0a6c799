/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a sampled load or store was served from. */
#ifndef UNSKEW_REPORT_DATA_SOURCE_H
#define UNSKEW_REPORT_DATA_SOURCE_H

#include "base/base.h"

/* "L1 hit" or "RAM hit, TLB miss", for a union perf_mem_data_src. Interned. */
const char *unskew_data_source_name(u64 bits);

static inline bool data_source_is_known(u64 bits)
{
	return strcmp(unskew_data_source_name(bits), "unknown") != 0;
}

#endif
