/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_OUTPUT_EXPLAIN_H
#define UNSKEW_OUTPUT_EXPLAIN_H

#include "analysis/decoder.h"

/* The decoder's sample: its instants, the reasoning in evidence.notes, and each witness's stack. */
void unskew_explain(GString *out, struct decoder *decoder);

#endif
