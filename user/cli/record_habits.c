// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/parse.h"
#include "cli/record_habits.h"
#include "recorder/event_list.h"

#define TRACE_PMU "intel_pt/"

/*
 * Sets @option to @value as if it had been typed. It is a usage error if it was typed with another
 * value.
 */
static bool imply(char **option, const char *name, const char *value, const char *by,
		  GError **error)
{
	if (*option && !unskew_parse_is(*option, value))
		return unskew_misuse(error,
				     "%s means %s %s, and %s is asked for too; give one of them",
				     by, name, value, *option);
	*option = (char *)value;
	return true;
}

static bool translate_call_graph(struct recording *recording, GError **error)
{
	enum {
		DWARF,
		FP,
		LBR
	};
	static const char *const modes[] = { [DWARF] = "dwarf", [FP] = "fp", [LBR] = "lbr" };
	const char *text = recording->call_graph, *comma = strchr(text, ',');
	g_autofree char *name = g_strndup(text, strcspn(text, ","));
	u32 mode;

	if (!unskew_parse_choice("--call-graph", name, modes, ARRAY_SIZE(modes), &mode, error))
		return false;
	if (comma && mode != DWARF)
		return unskew_misuse(error, "--call-graph: only dwarf takes a size; write %s alone",
				     modes[mode]);
	if (comma && recording->stack_size)
		return unskew_misuse(
			error,
			"--call-graph %s and --stack-size both set the stack's size; give one of them",
			text);
	if (comma)
		recording->stack_size = (char *)comma + 1;
	recording->options.fp |= mode == FP;
	return mode != LBR ||
	       imply(&recording->lbr, "--lbr", "call-stack", "--call-graph lbr", error);
}

static bool translate_trace_term(struct recording *recording, const char *term, GError **error)
{
	static const char *const always[] = { "pt", "branch", "tsc", "mtc", NULL };
	g_autofree char *name =
		g_strndup(term, strlen(term) - (g_str_has_suffix(term, "=1") ? 2 : 0));

	if (!strcmp(name, "cyc"))
		return imply(&recording->pt_timing, "--pt-timing", "cyc", "intel_pt/cyc/", error);
	if (!strcmp(name, "mtc=0"))
		return imply(&recording->pt_timing, "--pt-timing", "tsc", "intel_pt/mtc=0/", error);
	if (!strcmp(name, "noretcomp")) {
		recording->options.pt_noretcomp = true;
		return true;
	}
	return g_strv_contains(always, name) ||
	       unskew_misuse(
		       error,
		       "-e: '%s' is no term of intel_pt that unskew takes; use cyc, mtc=0 or noretcomp",
		       term);
}

/* @text is "terms/modifiers". The kernel's trace is joined to user code's, so k brings both. */
static bool translate_trace(struct recording *recording, const char *text, GError **error)
{
	g_auto(GStrv) parts = g_strsplit(text, "/", 2);
	const char *modifiers = *parts ? parts[1] : NULL;
	g_auto(GStrv) terms = NULL;

	if (!modifiers || modifiers[strspn(modifiers, "uk:")])
		return unskew_misuse(
			error,
			"-e: '" TRACE_PMU
			"%s' is no trace; write it like intel_pt//u, with u, k or neither",
			text);
	recording->pt = recording->pt ?: (char *)"full";
	recording->options.pt_kernel |= strchr(modifiers, 'k') || !strchr(modifiers, 'u');
	terms = g_strsplit(parts[0], ",", -1);
	for (char **term = terms; *term; term++) {
		if (!translate_trace_term(recording, g_strstrip(*term), error))
			return false;
	}
	return true;
}

static bool translate_events(struct recording *recording, const char *text, GString *sampled,
			     GError **error)
{
	g_auto(GStrv) events = unskew_event_split(text, error);

	for (char **event = events; events && *event; event++) {
		g_autofree char *lower = g_ascii_strdown(*event, -1);

		if (!g_str_has_prefix(lower, TRACE_PMU))
			g_string_append_printf(sampled, "%s%s", sampled->len ? "," : "", *event);
		else if (!translate_trace(recording, lower + strlen(TRACE_PMU), error))
			return false;
	}
	return events;
}

bool unskew_recording_translate(struct recording *recording, GError **error)
{
	g_autoptr(GString) sampled = g_string_new(NULL);

	for (char **text = recording->events; text && *text; text++) {
		if (!translate_events(recording, *text, sampled, error))
			return false;
	}
	recording->sampled = sampled->len ? g_strdup(sampled->str) : NULL;
	return (!recording->call_graph || translate_call_graph(recording, error)) &&
	       (!recording->branches || imply(&recording->lbr, "--lbr", "any", "-b", error));
}
