/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints the scores of one capture or of several, piece by piece as each capture is done. */
#ifndef UNSKEW_CHECK_SCORE_FORMATS_H
#define UNSKEW_CHECK_SCORE_FORMATS_H

#include "check/score.h"

struct score_sheet {
	bool json;
	bool verbose;
	int name_width; /* of the longest name of a capture; 0 if there is only one */
	char *label; /* of the first capture that has one */
	GString *whole; /* rows of the two tables, or in the first, the captures' JSON */
	GString *partial;
	GString *misses;
};

/* Adds one of several captures, with its own @label. Its decoder has to be still open. */
void unskew_sheet_add(struct score_sheet *sheet, const char *capture, const char *label,
		      const struct score *score);
/* With one capture, @sum is that one's own score, and was not added. */
void unskew_sheet_finish(struct score_sheet *sheet, const struct score *sum, GString *out);

#endif
