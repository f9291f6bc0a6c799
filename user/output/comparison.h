/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_OUTPUT_COMPARISON_H
#define UNSKEW_OUTPUT_COMPARISON_H

#include "analysis/comparison.h"

void unskew_comparison_text(GString *out, const struct comparison *comparison);
void unskew_comparison_json(GString *out, const struct comparison *comparison);

#endif
