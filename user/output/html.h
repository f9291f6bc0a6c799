/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pages that are one file each. Their sources are in pages/. */
#ifndef UNSKEW_OUTPUT_HTML_H
#define UNSKEW_OUTPUT_HTML_H

#include <stdio.h>

#include "analysis/comparison.h"
#include "analysis/profile.h"

void unskew_flame_html(FILE *file, const struct decoder *decoder, const struct profile *repaired,
		       const struct profile *as_perf);
void unskew_comparison_html(FILE *file, const struct comparison *comparison);

#endif
