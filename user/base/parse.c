// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/parse.h"
#include "base/regs.h"

#define SEPARATORS ", \t\r\n"

static char *tidy(const char *text)
{
	return g_strstrip(g_ascii_strdown(text, -1));
}

bool unskew_parse_number(const char *what, const char *text, u64 min, u64 max, u64 *value,
			 GError **error)
{
	g_autofree char *word = tidy(text);
	bool hex = g_str_has_prefix(word, "0x");
	guint64 number;

	if (!g_ascii_string_to_unsigned(word + (hex ? 2 : 0), hex ? 16 : 10, min, max, &number,
					NULL))
		return unskew_misuse(error,
				     "%s: '%s' is not a whole number from %" PRIu64 " to %" PRIu64
				     "; write it in plain digits",
				     what, text, min, max);
	*value = number;
	return true;
}

/* Returns 0 for what is no unit. As in perf, a k is 1024. */
static u64 unit_of(const char *suffix)
{
	static const char prefixes[] = "kmg";
	const char *prefix = strchr(prefixes, *suffix);

	if (!strcmp(suffix, "b"))
		return 1;
	if (!prefix || (suffix[1] && strcmp(suffix + 1, "b") && strcmp(suffix + 1, "ib")))
		return 0;
	return 1ULL << (10 * (prefix - prefixes + 1));
}

bool unskew_parse_size(const char *what, const char *text, u64 unit, u64 max, u64 *bytes,
		       GError **error)
{
	g_autofree char *word = tidy(text);
	char *suffix;
	double size = g_ascii_strtod(word, &suffix);

	/* Without a unit, "1.000" could be a thousand. */
	if (*g_strchug(suffix))
		unit = unit_of(suffix);
	else if (strchr(word, '.'))
		unit = 0;
	if (!g_ascii_isdigit(*word) || !unit)
		return unskew_misuse(error, "%s: '%s' is not a size; write it like 8192, 64k or 1M",
				     what, text);
	size *= (double)unit;
	if (size > (double)max)
		return unskew_misuse(error, "%s: '%s' is too large; the most is %" PRIu64 "k", what,
				     text, max >> 10);
	*bytes = (u64)size;
	if ((double)*bytes != size)
		return unskew_misuse(error, "%s: '%s' is not a whole number of bytes; round it",
				     what, text);
	return true;
}

bool unskew_parse_percent(const char *what, const char *text, double *percent, GError **error)
{
	g_autofree char *word = tidy(text);

	*percent = g_ascii_strtod(word, NULL);
	if (g_regex_match_simple("^(\\d+\\.?\\d*|\\.\\d+)(e-?\\d+)? *%?$", word, G_REGEX_RAW, 0) &&
	    *percent <= 100)
		return true;
	return unskew_misuse(error, "%s: '%s' is not a percentage up to 100; write it like 0.5",
			     what, text);
}

static int compare_u32(const void *a, const void *b)
{
	return COMPARE(*(const u32 *)a, *(const u32 *)b);
}

static bool add_range(const char *what, const char *text, u32 min, u32 max, GArray *list,
		      GError **error)
{
	g_auto(GStrv) ends = g_strsplit(text, "-", 2);
	u64 first = 0, last = 0;

	if (ends[1] && (!*ends[0] || !*ends[1]))
		return unskew_misuse(error, "%s: the range '%s' lacks an end; write it like 0-3",
				     what, text);
	if (!unskew_parse_number(what, ends[0], min, max, &first, error) ||
	    !unskew_parse_number(what, ends[1] ?: ends[0], min, max, &last, error))
		return false;
	if (last < first)
		return unskew_misuse(error, "%s: the range '%s' runs backwards; write it like 0-3",
				     what, text);
	if (last - first >= MAX_CPUS)
		return unskew_misuse(error, "%s: the range '%s' is too long; list at most %u", what,
				     text, MAX_CPUS);
	for (u64 next = first; next <= last; next++) {
		u32 number = next;

		g_array_append_val(list, number);
	}
	return true;
}

void unskew_list_make_set(GArray *list)
{
	unsigned int kept = 0;

	g_array_sort(list, compare_u32);
	for (unsigned int i = 0; i < list->len; i++) {
		if (!kept || list_item(list, i) != list_item(list, kept - 1))
			g_array_index(list, u32, kept++) = list_item(list, i);
	}
	g_array_set_size(list, kept);
}

bool unskew_parse_numbers(const char *what, const char *text, u32 min, u32 max, GArray *list,
			  GError **error)
{
	/* "1 - 3" is a range, but the second item of "1 -3" is negative. */
	g_autoptr(GRegex) dash = g_regex_new("\\s*-\\s+", G_REGEX_RAW, 0, NULL);
	g_autofree char *closed = g_regex_replace_literal(dash, text, -1, 0, "-", 0, NULL);
	g_auto(GStrv) items = g_strsplit_set(closed, SEPARATORS, -1);

	/* It may be a shell variable that was not set. A last comma is what tr '\n' , leaves. */
	if (g_regex_match_simple("^\\s*$|(^|,)\\s*,", text, G_REGEX_RAW, 0))
		return unskew_misuse(error, "%s: '%s' has an empty item; write it like 0,2-3", what,
				     text);
	for (char **item = items; *item; item++) {
		if (**item && !add_range(what, *item, min, max, list, error))
			return false;
	}
	return true;
}

GArray *unskew_parse_set(const char *text, u32 max)
{
	g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(u32));

	if (!unskew_parse_numbers("", text, 0, max, list, NULL))
		return NULL;
	unskew_list_make_set(list);
	return g_steal_pointer(&list);
}

static int find_reg(const char *name)
{
	if (*name == '%' || *name == '$')
		name++;
	for (int reg = 0; reg < NR_REGS; reg++) {
		const char *known = unskew_reg_names[reg];
		bool takes_prefix = *known != 'r' && (*name == 'r' || *name == 'e');

		if (!strcmp(name + takes_prefix, known))
			return reg;
	}
	return -1;
}

bool unskew_parse_regs(const char *text, u32 *mask, GError **error)
{
	g_autofree char *lower = tidy(text);
	g_auto(GStrv) names = g_strsplit_set(lower, SEPARATORS, -1);

	*mask = 0;
	for (char **name = names; *name; name++) {
		int reg = find_reg(*name);

		if (reg >= 0)
			*mask |= BIT(reg);
		else if (!strcmp(*name, "all"))
			*mask = BIT(NR_REGS) - 1;
		else if (**name)
			return unskew_misuse(
				error,
				"--user-regs: '%s' is not a register that a sample holds; --user-regs '?' lists them",
				*name);
	}
	return *mask ||
	       unskew_misuse(error,
			     "--user-regs: the list is empty; --user-regs '?' gives the names");
}

bool unskew_parse_is(const char *text, const char *word)
{
	g_autofree char *typed = g_strdelimit(tidy(text), "_ ", '-');

	return !strcmp(typed, word);
}

bool unskew_parse_choice(const char *what, const char *text, const char *const *choices, u32 count,
			 u32 *index, GError **error)
{
	g_autoptr(GString) all = g_string_new(NULL);

	if (!text)
		return true;
	for (*index = 0; *index < count; ++*index) {
		if (unskew_parse_is(text, choices[*index]))
			return true;
		g_string_append_printf(all, "%s%s", *index ? ", " : "", choices[*index]);
	}
	return unskew_misuse(error, "%s cannot be '%s'; choose from %s", what, text, all->str);
}

bool unskew_parse_choices(const char *what, const char *text, const char *const *choices, u32 count,
			  GArray *list, GError **error)
{
	g_auto(GStrv) items = g_strsplit_set(text, SEPARATORS, -1);
	guint before = list->len;
	u32 index;

	for (char **item = items; *item; item++) {
		if (!**item)
			continue;
		if (!unskew_parse_choice(what, *item, choices, count, &index, error))
			return false;
		g_array_append_val(list, index);
	}
	return list->len > before || unskew_parse_choice(what, text, choices, count, &index, error);
}
