/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_BASE_UNITS_H
#define UNSKEW_BASE_UNITS_H

#include "base/base.h"

#define NANOSECONDS 1000000000U

static inline double percent(u64 part, u64 whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

#endif
