/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_COMPARE_COMPARISON_FORMATS_H
#define UNSKEW_COMPARE_COMPARISON_FORMATS_H

#include <stdio.h>

#include "compare/comparison.h"

/* Source files are read under @symfs, which may be NULL. */
void unskew_comparison_text(GString *out, const struct comparison *comparison, const char *symfs);
void unskew_comparison_json(GString *out, const struct comparison *comparison);
void unskew_comparison_html(FILE *file, const struct comparison *comparison);

#endif
