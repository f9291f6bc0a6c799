/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tables of text with a column for each of @levels. One that no level knows is left out. */
#ifndef UNSKEW_COMPARE_LEVEL_TABLES_H
#define UNSKEW_COMPARE_LEVEL_TABLES_H

#include "compare/comparison.h"

void unskew_levels_append_counts(GString *out, const GPtrArray *levels);
/* A row for each of the @count ratios from @first on. */
void unskew_levels_append_ratios(GString *out, const GPtrArray *levels, const char *heading,
				 u32 first, const char *const *titles, u32 count);
void unskew_levels_append_histograms(GString *out, const GPtrArray *levels, enum measure measure);

#endif
