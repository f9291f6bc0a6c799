/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One finding as text, for check's reports, the scores and script --explain. */
#ifndef UNSKEW_CHECK_FAULT_TEXT_H
#define UNSKEW_CHECK_FAULT_TEXT_H

#include "check/findings.h"

/* "name+0x1c" */
void unskew_place_text(GString *out, struct site *site);
/* " (libc.so.6)" */
void unskew_file_text(GString *out, const char *dso);
/* One line of a listing. Returns the instruction's length, or 0 if there is none at @address. */
u32 unskew_insn_line(GString *out, const struct coverage *function, u64 address, char mark);
/* The range, the fault and its count, on one line without a newline. */
void unskew_finding_headline(GString *out, const struct finding *finding);
/* Whole lines: the instructions, and what each witness says at one of them. */
void unskew_finding_details(GString *out, const struct finding *finding);

#endif
