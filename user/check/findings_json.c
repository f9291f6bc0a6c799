// SPDX-License-Identifier: GPL-2.0-or-later
#include "check/findings_formats.h"
#include "check/layout.h"
#include "check/scan_formats.h"
#include "decode/label.h"
#include "image/orc.h"
#include "report/disassembly.h"
#include "report/json.h"

static void append_offsets(GString *out, const GArray *offsets)
{
	unskew_json_open(out, "offsets", '[');
	for (guint i = 0; i < offsets->len; i++)
		unskew_json_count(out, NULL, offset_at(offsets, i));
	json_close(out, ']');
}

static void append_function(GString *out, const struct coverage *function)
{
	u64 digest = unskew_layout_digest(function->site->function);

	unskew_json_text(out, "function", unskew_site_label(function->site));
	unskew_json_text(out, "dso", site_dso(function->site));
	if (digest)
		unskew_json_hex(out, "digest", digest);
}

static void append_claim(GString *out, const char *key, const struct claim *claim)
{
	g_autoptr(GString) rule = g_string_new(NULL);

	unskew_json_open(out, key, '{');
	unskew_json_text(out, "witness", claim->witness);
	if (claim->ip)
		unskew_json_hex(out, "caller", claim->ip);
	else
		unskew_json_text(out, "caller", NULL);
	unskew_json_text(out, "symbol", site_symbol(claim->site));
	unskew_rule_format(claim->rule, rule);
	unskew_json_text(out, "rule", claim->rule ? rule->str : NULL);
	if (claim->depth)
		unskew_json_signed(out, "cfa_offset", claim->depth);
	else
		unskew_json_text(out, "cfa_offset", NULL);
	json_close(out, '}');
}

static void append_culprit(GString *out, const struct fault *fault)
{
	static const char *const names[] = {
		[CULPRIT_TABLE] = "table",
		[CULPRIT_NO_ENTRY] = "no-entry",
		[CULPRIT_UNWINDER] = "unwinder",
	};
	g_autoptr(GString) text = g_string_new(NULL);

	unskew_json_text(out, "culprit", names[fault->culprit]);
	unskew_json_text(out, "detail", fault->detail);
	if (!fault->has_entry) {
		unskew_json_text(out, "orc", NULL);
		return;
	}
	unskew_orc_format(&fault->entry, text);
	unskew_json_open(out, "orc", '{');
	unskew_json_hex(out, "start", fault->entry.start);
	unskew_json_text(out, "entry", text->str);
	json_close(out, '}');
}

static void append_example(GString *out, const struct fault *fault)
{
	unskew_json_open(out, "example", '{');
	if (fault->sample)
		unskew_json_count(out, "sample", fault->sample);
	else
		unskew_json_text(out, "sample", NULL);
	unskew_json_hex(out, "ip", fault->ip);
	append_claim(out, "accused", &fault->accused);
	unskew_json_open(out, "others", '[');
	for (u32 i = 0; i < fault->nr_others; i++)
		append_claim(out, NULL, &fault->others[i]);
	json_close(out, ']');
	json_close(out, '}');
}

static void append_source(GString *out, const struct finding *finding)
{
	const GArray *frames = unskew_finding_source(finding);

	if (!frames)
		return;
	unskew_json_open(out, "lines", '[');
	for (guint i = 0; i < frames->len; i++) {
		const struct source_frame *frame = &g_array_index(frames, struct source_frame, i);

		unskew_json_open(out, NULL, '{');
		unskew_json_text(out, "symbol", frame->name);
		unskew_json_text(out, "file", frame->file);
		unskew_json_count(out, "line", frame->line);
		json_close(out, '}');
	}
	json_close(out, ']');
}

void unskew_finding_json(GString *out, const struct finding *finding)
{
	g_autoptr(GString) text = g_string_new(NULL);
	u32 length = 1;

	unskew_json_open(out, NULL, '{');
	unskew_json_text(out, "kind", unskew_fault_names[finding->example->kind]);
	append_function(out, finding->function);
	unskew_json_hex(out, "start", finding->start);
	unskew_json_hex(out, "end", finding->end);
	append_offsets(out, finding->offsets);
	unskew_json_count(out, "faults", finding->faults);
	unskew_json_count(out, "steps", finding->steps);
	append_culprit(out, finding->example);
	if (finding->by_design)
		unskew_json_text(out, "by_design", finding->by_design);
	if (finding->novelty) {
		unskew_json_bool(out, "new",
				 finding->novelty == NOVELTY_NEW && !finding->by_design);
		unskew_json_bool(out, "sampled_in_baseline", finding->baseline_covered);
	}
	unskew_json_open(out, "disassembly", '[');
	for (u64 at = finding->start; length && at < finding->end; at += length) {
		length = unskew_disassemble(finding->function->site->binary, at,
					    g_string_truncate(text, 0));
		if (length)
			unskew_json_text(out, NULL, text->str);
	}
	json_close(out, ']');
	append_source(out, finding);
	append_example(out, finding->example);
	json_close(out, '}');
}

static void append_coverage(GString *out, const struct coverage *function)
{
	unskew_json_open(out, NULL, '{');
	append_function(out, function);
	unskew_json_count(out, "size", function->size);
	unskew_json_count(out, "instructions", function->instructions);
	unskew_json_count(out, "covered", function->offsets->len);
	unskew_json_count(out, "steps", function->steps);
	append_offsets(out, function->offsets);
	json_close(out, '}');
}

static void append_old(GString *out, const char *key, const struct baseline *baseline,
		       enum fate fate)
{
	unskew_json_open(out, key, '[');
	for (guint i = 0; i < baseline->findings->len; i++) {
		const struct old_finding *old = baseline->findings->pdata[i];

		if (old->fate != fate)
			continue;
		unskew_json_open(out, NULL, '{');
		unskew_json_text(out, "kind", old->kind);
		unskew_json_text(out, "function", old->function);
		unskew_json_text(out, "dso", old->dso);
		append_offsets(out, old->offsets);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void append_theirs(GString *out, const struct theirs *theirs)
{
	unskew_json_open(out, "theirs", '{');
	for (int grade = 0; grade < NR_GRADES; grade++)
		unskew_json_count(out, unskew_grade_names[grade], theirs->grades[grade]);
	unskew_json_count(out, "unproved", theirs->unproved);
	unskew_json_count(out, "unjudged", theirs->unjudged);
	unskew_json_count(out, "missing", theirs->missing);
	unskew_json_count(out, "unmatched", unskew_theirs_unmatched(theirs));
	json_close(out, '}');
}

static void append_ends(GString *out, const struct check_result *result)
{
	unskew_json_open(out, "early_ends", '{');
	for (int side = 0; side < NR_SIDES; side++) {
		unskew_json_open(out, unskew_side_names[side], '{');
		unskew_json_count(out, "stacks", result->findings->ends[side].stacks);
		unskew_json_count(out, "early", result->findings->ends[side].early);
		if (result_compares_ends(result, side))
			unskew_json_bool(out, "rose", result_ends_rose(result, side));
		json_close(out, '}');
	}
	json_close(out, '}');
}

void unskew_findings_json(GString *out, const struct check_result *result)
{
	static const struct capture_info no_capture;
	const struct findings *findings = result->findings;
	const struct decoder *decoder = result->decoder;

	unskew_json_open(out, NULL, '{');
	unskew_json_machine(out, decoder ? &decoder->reader->info : &no_capture);
	unskew_json_count(out, "samples", decoder ? decoder->totals.samples : 0);
	unskew_json_count(out, "lost", decoder ? decoder->totals.losses[LOSS_SAMPLES] : 0);
	unskew_json_pmu_time(out, decoder ? &decoder->totals.pmu_time : &(struct pmu_time){});
	unskew_json_count(out, "checked", findings->samples_checked);
	unskew_json_count(out, "blind", findings->samples_blind);
	unskew_json_count(out, "faulty", findings->samples_faulty);
	unskew_json_count(out, "by_design", findings->by_design->len);
	append_ends(out, result);
	if (result->scan)
		unskew_scan_json(out, result->scan);
	if (result->theirs)
		append_theirs(out, result->theirs);
	unskew_json_open(out, "findings", '[');
	for (guint i = 0; i < findings_count(findings, result->by_design); i++)
		unskew_finding_json(out, finding_at(findings, i));
	json_close(out, ']');
	if (result->baseline) {
		append_old(out, "fixed", result->baseline, FATE_FIXED);
		append_old(out, "not_sampled", result->baseline, FATE_NOT_SAMPLED);
	}
	unskew_json_open(out, "coverage", '[');
	for (guint i = 0; i < findings->coverage->len; i++)
		append_coverage(out, findings->coverage->pdata[i]);
	g_string_append(out, "]}\n");
}
