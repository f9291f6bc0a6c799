/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_CHECK_SCORE_FORMATS_H
#define UNSKEW_CHECK_SCORE_FORMATS_H

#include "check/score.h"

void unskew_score_text(GString *out, const struct score *score, const struct capture_info *info);
void unskew_score_json(GString *out, const struct score *score, const struct capture_info *info);

#endif
