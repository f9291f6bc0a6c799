// SPDX-License-Identifier: GPL-2.0-or-later
#include "check/audit.h"
#include "check/findings_formats.h"
#include "check/novelty.h"
#include "cli/check.h"

static bool fail_unchecked(const struct check *check, const struct findings *findings,
			   GError **error)
{
	if (findings->samples_blind)
		return unskew_fail(error,
				   "no sample could be checked: %" PRIu64 " " BLIND_SAMPLES
				   "; record with stack copies",
				   findings->samples_blind);
	if (check->sides == BIT(SIDE_KERNEL))
		return unskew_fail(
			error,
			"no kernel frame could be checked; record an event that counts the kernel with unskew record, or drop --only");
	return unskew_fail(
		error, "no sample could be checked; that takes stack copies and the binaries, %s",
		check->only ? "and samples of user tasks" : "or kernel samples from unskew record");
}

static bool gather(const struct check *check, struct decoder *decoder, struct theirs *theirs,
		   struct findings *findings, GError **error)
{
	struct audit audit;

	unskew_audit_init(&audit, decoder, findings);
	audit.sides = check->sides;
	while (unskew_decoder_next(decoder, error)) {
		if (theirs)
			unskew_theirs_sample(theirs, decoder, findings);
		else
			unskew_audit_sample(&audit);
	}
	unskew_audit_clear(&audit);
	unskew_findings_finish(findings);
	if (*error)
		return false;
	/* A blind capture can show a fault, but cannot pass for as good as a baseline. */
	if (!theirs)
		return findings->samples_checked || (findings->list->len && !check->baseline) ||
		       fail_unchecked(check, findings, error);
	return unskew_theirs_judged(theirs) ||
	       unskew_fail(
		       error,
		       "none of their stacks could be judged; make them from this capture's script --json --raw");
}

int unskew_check_print(const struct check *check, struct check_result *result)
{
	g_autoptr(GString) out = g_string_new(NULL);
	const GPtrArray *list = result->findings->list;

	result->functions = check->functions;
	result->verbose = check->verbose;
	result->by_design = check->by_design;
	result->allow_unsampled = check->allow_unsampled;
	if (check->json)
		unskew_findings_json(out, result);
	else if (check->ktap)
		unskew_findings_ktap(out, result);
	else
		unskew_findings_text(out, result);
	unskew_print(out);
	if (result->theirs && result->theirs->unplaced)
		return EXIT_FINDINGS;
	for (guint i = 0; i < list->len; i++)
		if (!result_excuse(result, list->pdata[i]))
			return EXIT_FINDINGS;
	for (int side = 0; side < NR_SIDES; side++)
		if (result_ends_rose(result, side))
			return EXIT_FINDINGS;
	return EXIT_DONE;
}

int unskew_check_findings(const struct check *check, struct decoder *decoder)
{
	g_autoptr(GError) error = NULL;
	struct baseline *baseline = NULL;
	struct theirs *theirs = NULL;
	struct findings findings;
	int status;

	unskew_findings_init(&findings);
	findings.divisible = check->baseline;
	if (check->baseline)
		baseline = unskew_baseline_read(check->baseline, check->sides, &error);
	if (!error && check->theirs)
		theirs = unskew_theirs_read(*check->theirs, &error);
	if (!error && gather(check, decoder, theirs, &findings, &error) && baseline)
		unskew_novelty_judge(baseline, &findings);
	unskew_decoding_finish(&check->decoding, decoder);
	if (error)
		status = unskew_exit_with(error);
	else
		status = unskew_check_print(check, &(struct check_result){ .decoder = decoder,
									   .findings = &findings,
									   .baseline = baseline,
									   .theirs = theirs });
	g_clear_pointer(&baseline, unskew_baseline_free);
	g_clear_pointer(&theirs, unskew_theirs_free);
	unskew_findings_clear(&findings);
	return status;
}
