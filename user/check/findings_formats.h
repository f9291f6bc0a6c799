/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What check found, in each of its formats, and which of that fails the run. */
#ifndef UNSKEW_CHECK_FINDINGS_FORMATS_H
#define UNSKEW_CHECK_FINDINGS_FORMATS_H

#include "check/baseline.h"
#include "check/fault_text.h"
#include "check/scan.h"
#include "check/theirs.h"

#define BLIND_SAMPLES "have no stack copy, as with --stack-size 0, which blinds the check"

struct check_result {
	const struct decoder *decoder; /* one of these two is NULL */
	const struct scan *scan;
	const struct findings *findings;
	const struct baseline *baseline; /* these two may be NULL */
	const struct theirs *theirs;
	char **functions; /* those whose coverage is shown by instruction; may be NULL */
	bool verbose;
	bool by_design; /* those findings are shown too */
	bool allow_unsampled;
};

/* Why @finding fails no run, or NULL if it does. */
static inline const char *result_excuse(const struct check_result *result,
					const struct finding *finding)
{
	if (finding->by_design)
		return "by design";
	if (finding->novelty == NOVELTY_KNOWN)
		return "in the baseline";
	return result->allow_unsampled && finding_is_unsampled(finding) ?
		       "not sampled in the baseline" :
		       NULL;
}

static inline bool result_compares_ends(const struct check_result *result, enum side side)
{
	return result->baseline && result->baseline->ends[side].stacks &&
	       result->findings->ends[side].stacks;
}

static inline bool result_ends_rose(const struct check_result *result, enum side side)
{
	return result->baseline &&
	       unskew_early_ends_rose(&result->baseline->ends[side], &result->findings->ends[side]);
}

void unskew_findings_text(GString *out, const struct check_result *result);
void unskew_findings_ktap(GString *out, const struct check_result *result);
void unskew_findings_json(GString *out, const struct check_result *result);

/* One element of the array "findings". */
void unskew_finding_json(GString *out, const struct finding *finding);
/* "12.0% of 500 kernel stacks end early", and the baseline's share, as a line. */
void unskew_early_ends_text(GString *out, const struct check_result *result, enum side side);
/* The lines with which the text and the KTAP start. */
void unskew_findings_summary(GString *out, const struct check_result *result);

#endif
