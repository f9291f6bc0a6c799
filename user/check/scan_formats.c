// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/append.h"
#include "check/fault_text.h"
#include "check/scan_formats.h"
#include "decode/label.h"
#include "report/json.h"

static const struct {
	const char *name;
	const char *phrase;
} reasons[NR_RULINGS] = {
	[RULING_SWITCHES] = { "stack-switch",
			      "it switches stacks, or rewrites its return address" },
	[RULING_UNREACHED] = { "unreached", "no path from its entry was found that leads there" },
	[RULING_UNBALANCED] = { "unbalanced",
				"it seems to return through another slot than its return address" },
	[RULING_LOST] = { "frame-lost",
			  "the frame rests on a value that the analysis cannot follow" },
	[RULING_SIGNAL] = { "signal-frame", "the kernel makes this frame, for a signal" },
	[RULING_UNDECODED] = { "undecoded", "data, or an instruction that is not known" },
	[RULING_NO_FUNCTION] = { "no-function",
				 "data, or code with no symbol, no FDE and no direct call" },
};

void unskew_scan_summary(GString *out, const struct scan *scan)
{
	const struct tally *total = &scan->total;

	g_string_append_printf(out,
			       "; %" PRIu64 " of %" PRIu64
			       " functions were judged whole, and %" PRIu64 " of %" PRIu64
			       " instructions",
			       total->functions_judged, total->functions,
			       total->instructions_judged, total->instructions);
	if (total->stray_bytes)
		g_string_append_printf(out, "; %" PRIu64 " bytes are in no function",
				       total->stray_bytes);
}

static void append_unjudged(GString *out, const struct unjudged *place)
{
	u64 count = place->instructions ?: place->size;

	g_string_append(out, "  ");
	unskew_place_text(out, place->site);
	unskew_file_text(out, site_dso(place->site));
	g_string_append_printf(out, ", %" PRIu64 " %s%s: %s\n", count,
			       place->instructions ? "instruction" : "byte", count == 1 ? "" : "s",
			       reasons[place->reason].phrase);
}

void unskew_scan_text(GString *out, const struct scan *scan, char **functions, guint limit)
{
	guint count = 0;

	for (guint i = 0; i < scan->unjudged->len; i++) {
		const struct unjudged *place = &g_array_index(scan->unjudged, struct unjudged, i);

		if (functions && !g_strv_contains((const char *const *)functions,
						  unskew_site_label(place->site)))
			continue;
		if (!count)
			g_string_append(out, "Not judged:\n");
		if (count++ < limit)
			append_unjudged(out, place);
	}
	if (count > limit)
		g_string_append_printf(out, "  and %u more, which -v lists\n", count - limit);
}

static void append_tally(GString *out, const struct tally *tally)
{
	unskew_json_count(out, "functions", tally->functions);
	unskew_json_count(out, "judged", tally->functions_judged);
	unskew_json_count(out, "instructions", tally->instructions);
	unskew_json_count(out, "covered", tally->instructions_judged);
	unskew_json_count(out, "stray_bytes", tally->stray_bytes);
}

void unskew_scan_json(GString *out, const struct scan *scan)
{
	append_tally(out, &scan->total);
	unskew_json_open(out, "binaries", '[');
	for (guint i = 0; i < scan->tallies->len; i++) {
		const struct tally *tally = &g_array_index(scan->tallies, struct tally, i);

		unskew_json_open(out, NULL, '{');
		unskew_json_text(out, "dso", tally->binary->path);
		append_tally(out, tally);
		json_close(out, '}');
	}
	json_close(out, ']');
	unskew_json_open(out, "unjudged", '[');
	for (guint i = 0; i < scan->unjudged->len; i++) {
		const struct unjudged *place = &g_array_index(scan->unjudged, struct unjudged, i);

		unskew_json_open(out, NULL, '{');
		unskew_json_text(out, "function",
				 place->site->function ? unskew_site_label(place->site) : NULL);
		unskew_json_text(out, "dso", site_dso(place->site));
		unskew_json_hex(out, "start", place->site->vaddr);
		unskew_json_count(out, "size", place->size);
		unskew_json_count(out, "instructions", place->instructions);
		unskew_json_text(out, "reason", reasons[place->reason].name);
		json_close(out, '}');
	}
	json_close(out, ']');
}
