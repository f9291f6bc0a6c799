/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A set of addresses that grows by ranges, and tells which parts of each range are new to it. */
#ifndef UNSKEW_BASE_COVER_H
#define UNSKEW_BASE_COVER_H

#include "base/base.h"

typedef void cover_visit_t(u64 start, u64 end, void *data);

GTree *unskew_cover_new(void);
/* Calls @visit, unless it is NULL, for each new part. Returns whether all of the range was new. */
bool unskew_cover_add(GTree *cover, u64 start, u64 end, cover_visit_t *visit, void *data);
bool unskew_cover_has(GTree *cover, u64 address);

#endif
