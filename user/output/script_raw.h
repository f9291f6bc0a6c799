/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_OUTPUT_SCRIPT_RAW_H
#define UNSKEW_OUTPUT_SCRIPT_RAW_H

#include "analysis/decoder.h"

/* As unskew_json_sample(), and with all that another unwinder needs. */
void unskew_json_raw_sample(GString *out, const struct decoder *decoder);

#endif
