/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_CHECK_EXPLAIN_H
#define UNSKEW_CHECK_EXPLAIN_H

#include "decode/decoder.h"

/* The decoder's sample: its instants, the reasoning in evidence.notes, and each witness's stack. */
void unskew_explain(GString *out, struct decoder *decoder);

#endif
