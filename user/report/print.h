/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One sample at a time. Sites keep what these print, so a run must use only text or only JSON. */
#ifndef UNSKEW_REPORT_PRINT_H
#define UNSKEW_REPORT_PRINT_H

#include "decode/decoder.h"

/* As perf script prints it, with the verdict and the end behind the event's name. */
void unskew_text_sample(GString *out, const struct decoder *decoder);
void unskew_text_stack(GString *out, const struct stack *stack, bool inlines);
void unskew_json_sample(GString *out, const struct decoder *decoder);
/* The same, with all that another unwinder needs. */
void unskew_json_raw_sample(GString *out, const struct decoder *decoder);

#endif
