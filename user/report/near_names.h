/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Help for a function's name that was not typed as the report has it. */
#ifndef UNSKEW_REPORT_NEAR_NAMES_H
#define UNSKEW_REPORT_NEAR_NAMES_H

#include "base/base.h"

/*
 * Sets @error to "@problem '@typed'", offers the first few of @names that contain @typed, and
 * returns false.
 */
bool unskew_fail_with_near_names(const char *problem, const char *typed, const GPtrArray *names,
				 GError **error);

#endif
