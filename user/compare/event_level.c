// SPDX-License-Identifier: GPL-2.0-or-later
#include "compare/event_level.h"

#define MODIFIERS "ukhIGHpPSDWebR"

/* Older versions of perf spell "cpu_core/cycles/upp" as "cpu_core/cycles:upp/". */
static char *with_modifiers_last(const char *event)
{
	const char *colon = strrchr(event, ':');
	int length = colon ? (int)strspn(colon + 1, MODIFIERS) : 0;

	if (!length || strcmp(colon + 1 + length, "/") != 0)
		return g_strdup(event);
	return g_strdup_printf("%.*s/%.*s", (int)(colon - event), event, length, colon + 1);
}

char *unskew_event_at_level(const char *spelled, u32 precise)
{
	g_autofree char *event = with_modifiers_last(spelled);
	const char *mark = strrchr(event, '/') ?: strrchr(event, ':');
	GString *name;

	/* What follows the colon of a tracepoint is no modifier. */
	if (mark && mark[1 + strspn(mark + 1, MODIFIERS)])
		mark = NULL;
	name = g_string_new_len(event, mark ? mark + 1 - event : -1);
	if (!mark)
		g_string_append_c(name, ':');
	for (const char *letter = mark ? mark + 1 : ""; *letter; letter++)
		if (*letter != 'p' && *letter != 'P')
			g_string_append_c(name, *letter);
	g_string_append_len(name, "ppp", MIN(precise, 3));
	if (name->str[name->len - 1] == ':')
		g_string_truncate(name, name->len - 1);
	return g_string_free(name, FALSE);
}
