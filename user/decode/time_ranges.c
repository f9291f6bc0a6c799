// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>

#include "decode/time_ranges.h"

#define SECONDS "(\\d{1,10}(?:\\.\\d{0,9})?|\\.\\d{1,9})s?"
#define PERCENT "(\\d+(?:\\.\\d*)?)\\s*%"
#define NANOSECOND_DIGITS 9

struct time_range {
	u64 start; /* both ends belong to it */
	u64 end;
	bool relative; /* the two are yet to be worked out, from these shares of the recording */
	double from;
	double to;
};

/* A double would lose the last digits. */
static u64 nanoseconds_in(const char *text)
{
	char *fraction;
	u64 time = g_ascii_strtoull(text, &fraction, 10);

	fraction += *fraction == '.';
	for (int digit = 0; digit < NANOSECOND_DIGITS; digit++)
		time = time * 10 + (*fraction ? *fraction++ - '0' : 0);
	return time;
}

/* Takes @pattern off the start of *@text, and gives its two groups, which may be empty. */
static bool take(const char **text, const char *pattern, char **first, char **second)
{
	g_autoptr(GRegex) form = g_regex_new(pattern, G_REGEX_ANCHORED | G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	int end;

	if (!g_regex_match(form, *text, 0, &match))
		return false;
	*first = g_match_info_fetch(match, 1) ?: g_strdup("");
	*second = g_match_info_fetch(match, 2) ?: g_strdup("");
	g_match_info_fetch_pos(match, 0, NULL, &end);
	*text += end;
	return true;
}

/* Returns what is wrong with the first range of *@text, or NULL. */
static const char *take_range(const char **text, struct time_range *range)
{
	g_autofree char *first = NULL, *second = NULL;

	*range = (struct time_range){ .relative = true };
	if (take(text, "\\s*" PERCENT "\\s*/\\s*(\\d+)[\\s,]*", &first, &second)) {
		range->to = g_ascii_strtod(first, NULL) * g_ascii_strtod(second, NULL) / 100;
		range->from = range->to - g_ascii_strtod(first, NULL) / 100;
	} else if (take(text, "\\s*" PERCENT "\\s*-\\s*" PERCENT "[\\s,]*", &first, &second)) {
		range->from = g_ascii_strtod(first, NULL) / 100;
		range->to = g_ascii_strtod(second, NULL) / 100;
	} else if (take(text, "\\s*" PERCENT "\\s*$", &first, &second)) {
		range->to = g_ascii_strtod(first, NULL) / 100;
	} else if (take(text, "\\s*(?:" SECONDS ")?\\s*,(?:\\s*" SECONDS ")?(?:\\s+|$)", &first,
			&second) ||
		   take(text, "\\s*" SECONDS "\\s*$", &first, &second)) {
		*range =
			(struct time_range){ .start = nanoseconds_in(first),
					     .end = *second ? nanoseconds_in(second) : UINT64_MAX };
	} else {
		return "is no range of time";
	}
	if (range->from < 0 || (float)range->to > 1)
		return "reaches outside the recording";
	return range->start > range->end || range->from > range->to ? "runs backwards" : NULL;
}

bool unskew_time_ranges_parse(GArray **ranges, const char *text, GError **error)
{
	const char *rest = text;

	*ranges = *ranges ?: g_array_new(FALSE, FALSE, sizeof(struct time_range));
	do {
		struct time_range range;
		const char *problem = take_range(&rest, &range);

		if (problem)
			return unskew_misuse(
				error,
				"--time: '%s' %s; give seconds as script prints them, like 41.2,41.35, or shares, like 0%%-10%% or 10%%/2",
				text, problem);
		g_array_append_val(*ranges, range);
	} while (*rest);
	return true;
}

static struct time_range *range_at(const GArray *ranges, guint index)
{
	return &g_array_index(ranges, struct time_range, index);
}

bool unskew_time_ranges_are_relative(const GArray *ranges)
{
	for (guint i = 0; ranges && i < ranges->len; i++)
		if (range_at(ranges, i)->relative)
			return true;
	return false;
}

bool unskew_time_ranges_hold(const GArray *ranges, u64 time, const struct time_span *span)
{
	double length = (double)(span->last - span->first);

	for (guint i = 0; i < ranges->len; i++) {
		struct time_range range = *range_at(ranges, i);

		if (range.relative) {
			range.start = span->first + (u64)round(range.from * length);
			range.end = span->first + (u64)round(range.to * length);
			/* A sample on the border of two shares belongs to the later one. */
			range.end = (float)range.to < 1 ? range.end - (range.end > range.start) :
							  UINT64_MAX;
		}
		if (range.start <= time && time <= range.end)
			return true;
	}
	return false;
}
