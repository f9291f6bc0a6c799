// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/event_list.h"

/* Up to the first of @stops that is not among a PMU's terms. */
static size_t span_outside_terms(const char *text, const char *stops)
{
	bool in_terms = false;
	size_t length = 0;

	for (; text[length] && (in_terms || !strchr(stops, text[length])); length++)
		in_terms ^= text[length] == '/';
	return length;
}

static bool add_event(GStrvBuilder *events, const char *start, size_t length, const char *modifiers,
		      GError **error)
{
	g_autofree char *name = g_strstrip(g_strndup(start, length));
	g_autofree char *event = g_strconcat(name, modifiers, NULL);

	if (!*name)
		return unskew_misuse(error, "-e: an event has no name; try cycles:upp");
	g_strv_builder_add(events, event);
	return true;
}

/* @text starts behind the group's brace. Returns its end, or NULL on failure. */
static const char *add_group(GStrvBuilder *events, const char *text, GError **error)
{
	const char *close = text + span_outside_terms(text, "{}");
	g_autofree char *modifiers = NULL;

	if (*close != '}' || !strchr(":,", close[1])) {
		unskew_misuse(
			error,
			"-e: a group is not closed, or lies within another; write it like {cycles,instructions}:u");
		return NULL;
	}
	modifiers = g_strndup(close + 1, strcspn(close + 1, ","));
	for (size_t length; text <= close; text += length + 1) {
		length = span_outside_terms(text, ",}");
		/* perf needs this helper in front of mem-loads. Here it comes by itself. */
		if (text[length] == ',' && g_strstr_len(text, (gssize)length, "mem-loads-aux"))
			continue;
		if (!add_event(events, text, length, modifiers, error))
			return NULL;
	}
	return close + 1 + strlen(modifiers);
}

char **unskew_event_split(const char *text, GError **error)
{
	g_autoptr(GStrvBuilder) events = g_strv_builder_new();

	do {
		size_t length;

		text += strspn(text, " \t\r\n");
		length = span_outside_terms(text, ",");
		if (*text == '{')
			text = add_group(events, text + 1, error);
		else
			text = add_event(events, text, length, "", error) ? text + length : NULL;
		if (!text)
			return NULL;
	} while (*text++);
	return g_strv_builder_end(events);
}

bool unskew_event_list_parse(struct event_list *list, const char *root, const char *text,
			     GError **error)
{
	g_auto(GStrv) texts = unskew_event_split(text, error);

	list->nr = 0;
	if (!texts)
		return false;
	if (g_strv_length(texts) > MAX_RECORDED_EVENTS)
		return unskew_misuse(error,
				     "-e: a capture holds up to %u events; record fewer at a time",
				     MAX_RECORDED_EVENTS);
	for (char **each = texts; *each; each++) {
		if (!unskew_event_parse(&list->events[list->nr++], root, *each, error))
			return false;
	}
	return true;
}

void unskew_event_list_clear(struct event_list *list)
{
	while (list->nr)
		unskew_event_clear(&list->events[--list->nr]);
}
