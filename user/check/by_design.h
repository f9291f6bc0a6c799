/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The faults that their makers mean to keep. They are counted, and fail no run. */
#ifndef UNSKEW_CHECK_BY_DESIGN_H
#define UNSKEW_CHECK_BY_DESIGN_H

#include "check/findings.h"

/* Why @fault at @site is by design, or NULL. */
const char *unskew_by_design(const struct site *site, const struct fault *fault);

#endif
