// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/regs.h"
#include "record/parse.h"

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

static int compare_u32(const void *a, const void *b)
{
	return (*(const u32 *)a > *(const u32 *)b) - (*(const u32 *)a < *(const u32 *)b);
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
	    !unskew_parse_number(what, ends[1] ?: ends[0], first, max, &last, error))
		return false;
	if (last - first >= MAX_CPUS)
		return unskew_misuse(error, "%s: the range '%s' is too long; list at most %u", what,
				     text, MAX_CPUS);
	for (u64 next = first; next <= last; next++) {
		u32 number = next;

		g_array_append_val(list, number);
	}
	return true;
}

static void sort_and_drop_repeats(GArray *list)
{
	unsigned int kept = 0;

	g_array_sort(list, compare_u32);
	for (unsigned int i = 0; i < list->len; i++) {
		if (!kept || list_item(list, i) != list_item(list, kept - 1))
			g_array_index(list, u32, kept++) = list_item(list, i);
	}
	g_array_set_size(list, kept);
}

GArray *unskew_parse_list(const char *what, const char *text, u32 min, u32 max, GError **error)
{
	g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(u32));
	g_autoptr(GString) closed = g_string_new(text);
	g_auto(GStrv) items = NULL;

	while (g_string_replace(closed, " -", "-", 0) + g_string_replace(closed, "- ", "-", 0))
		continue;
	items = g_strsplit_set(closed->str, SEPARATORS, -1);
	for (char **item = items; *item; item++) {
		if (**item && !add_range(what, *item, min, max, list, error))
			return NULL;
	}
	if (!list->len) {
		unskew_misuse(error, "%s: the list is empty; write it like 1,3-5", what);
		return NULL;
	}
	sort_and_drop_repeats(list);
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

bool unskew_parse_choice(const char *what, const char *text, const char *const *choices,
			 unsigned int *index, GError **error)
{
	g_autofree char *word = g_strdelimit(tidy(text), "_ ", '-');
	g_autofree char *all = g_strjoinv(", ", (char **)choices);

	for (*index = 0; choices[*index]; ++*index) {
		if (!strcmp(word, choices[*index]))
			return true;
	}
	return unskew_misuse(error, "%s: '%s' is not a choice; give one of: %s", what, text, all);
}
