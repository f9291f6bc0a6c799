/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_OUTPUT_SCORE_H
#define UNSKEW_OUTPUT_SCORE_H

#include "analysis/score.h"

void unskew_score_text(GString *out, const struct score *score, const struct capture_info *info);
void unskew_score_json(GString *out, const struct score *score, const struct capture_info *info);

#endif
