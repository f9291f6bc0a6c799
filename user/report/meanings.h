/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The tool's own words in full sentences, for results that are read without the manual. */
#ifndef UNSKEW_REPORT_MEANINGS_H
#define UNSKEW_REPORT_MEANINGS_H

#include "reconcile/reconcile.h"
#include "reconcile/verdict.h"

/* None of these returns NULL. Where something can be done about an end, its meaning says what. */
const char *unskew_verdict_meaning(enum verdict verdict);
const char *unskew_end_meaning(enum stack_end end);
const char *unskew_method_meaning(enum method method);
/* What removes one doubt, or NULL if there is nothing for the user to do. */
const char *unskew_doubt_cure(enum doubt doubt);

#endif
