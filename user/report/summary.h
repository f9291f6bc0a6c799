/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_REPORT_SUMMARY_H
#define UNSKEW_REPORT_SUMMARY_H

#include "report/profile.h"

struct report_options {
	bool by_inclusive;
	double percent_limit; /* functions below this in the sorted column are left out */
};

/* For each event, the functions with their self and inclusive cost. */
void unskew_report_text(GString *out, const struct decoder *decoder, const struct profile *profile,
			const struct report_options *options);

#endif
