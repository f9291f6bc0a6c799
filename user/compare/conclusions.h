/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a finished comparison shows, in sentences. They hold users' text as it is. */
#ifndef UNSKEW_COMPARE_CONCLUSIONS_H
#define UNSKEW_COMPARE_CONCLUSIONS_H

#include "compare/comparison.h"

/* A paragraph of a sentence or two for each finding, event after event. */
GPtrArray *unskew_conclusions(const struct comparison *comparison);
/* For a family that has a most shifted function. */
char *unskew_why_annotated(const struct family *family);
/* In percent to one place, but such that only nothing reads as 0.0%, and only all as 100.0%. */
void unskew_append_share(GString *out, double share);

#endif
