/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much of the binaries was judged, and why not the rest. */
#ifndef UNSKEW_CHECK_SCAN_FORMATS_H
#define UNSKEW_CHECK_SCAN_FORMATS_H

#include "check/scan.h"

#define MAX_UNJUDGED 10 /* that are listed without -v */

/* The end of the summary's first line. */
void unskew_scan_summary(GString *out, const struct scan *scan);
/* Lists up to @limit places that were not judged: those in @functions, unless that is NULL. */
void unskew_scan_text(GString *out, const struct scan *scan, char **functions, guint limit);
/* Members of the object that is open. */
void unskew_scan_json(GString *out, const struct scan *scan);

#endif
