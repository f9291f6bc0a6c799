/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a sampled load or store was served from. */
#ifndef UNSKEW_REPORT_DATA_SOURCE_H
#define UNSKEW_REPORT_DATA_SOURCE_H

#include "base/base.h"

/* Both take a union perf_mem_data_src. The text, such as "RAM hit, TLB miss", needs no escapes. */
void unskew_data_source_append(GString *out, u64 bits);
/* Whether that text says more than "unknown". */
bool unskew_data_source_is_known(u64 bits);

#endif
