// SPDX-License-Identifier: GPL-2.0-or-later
/* 'unskew check --binary', which needs no capture. */
#include "check/findings_formats.h"
#include "check/novelty.h"
#include "cli/check.h"
#include "image/named.h"
#include "image/sframe.h"

static bool needs_no_capture(const struct command_line *line, GError **error)
{
	static const char *const usable[] = { "binary",	 "known",	    "json",
					      "ktap",	 "baseline",	    "function",
					      "verbose", "symfs",	    "binaries",
					      "quiet",	 "allow-unsampled", NULL };
	const char *other = unskew_options_besides(line, usable);

	return !other ||
	       unskew_misuse(error,
			     "--%s is for a capture, and --binary reads none; drop one of the two",
			     other);
}

static bool is_among(const GPtrArray *binaries, const struct binary *binary)
{
	for (guint i = 0; i < binaries->len; i++)
		if (unskew_named_same_file(binaries->pdata[i], binary))
			return true;
	return false;
}

/* All are opened before any is scanned, so that a wrong name does not cost a wait. */
static bool open_all(const struct check *check, struct locator *locator, GPtrArray *binaries,
		     GError **error)
{
	for (char **path = check->binaries; *path; path++) {
		struct binary *binary = unskew_named_open(*path, locator, error);

		if (!binary)
			return false;
		if (!is_among(binaries, binary)) {
			g_ptr_array_add(binaries, binary);
			if (!check->decoding.quiet && unskew_sframe_problem(binary))
				unskew_say("warning: %s", unskew_sframe_problem(binary));
			continue;
		}
		if (!check->decoding.quiet)
			unskew_say("warning: %s names a file a second time; it is checked once",
				   *path);
		unskew_binary_free(binary);
	}
	return true;
}

static int scan_all(const struct check *check, const GPtrArray *binaries, struct baseline *baseline)
{
	g_autoptr(GError) error = NULL;
	struct findings findings;
	struct scan scan;
	int status;

	unskew_findings_init(&findings);
	findings.divisible = baseline;
	unskew_scan_init(&scan, &findings);
	for (guint i = 0; i < binaries->len && !error; i++)
		unskew_scan_binary(&scan, binaries->pdata[i], &error);
	unskew_findings_finish(&findings);
	if (baseline)
		unskew_novelty_judge(baseline, &findings);
	if (error)
		status = unskew_exit_with(error);
	else
		status = unskew_check_print(check, &(struct check_result){ .scan = &scan,
									   .findings = &findings,
									   .baseline = baseline });
	unskew_scan_clear(&scan);
	unskew_findings_clear(&findings);
	return status;
}

int unskew_check_binaries(const struct check *check, const struct command_line *line)
{
	struct locator *locator = unskew_locator_new(&check->decoding.options.paths);
	GPtrArray *binaries = g_ptr_array_new_with_free_func((GDestroyNotify)unskew_binary_free);
	g_autoptr(GError) error = NULL;
	struct baseline *baseline = NULL;
	int status;

	if (needs_no_capture(line, &error) && open_all(check, locator, binaries, &error) &&
	    check->baseline)
		baseline = unskew_baseline_read(check->baseline, ALL_SIDES, &error);
	status = error ? unskew_exit_with(error) : scan_all(check, binaries, baseline);
	g_clear_pointer(&baseline, unskew_baseline_free);
	g_ptr_array_unref(binaries);
	unskew_locator_free(locator);
	return status;
}
