/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What people type. Letter case and surrounding space never matter; @what names the option. */
#ifndef UNSKEW_BASE_PARSE_H
#define UNSKEW_BASE_PARSE_H

#include "base/base.h"

#define MAX_CPUS 8192

/* Decimal, or hexadecimal after 0x. */
bool unskew_parse_number(const char *what, const char *text, u64 min, u64 max, u64 *value,
			 GError **error);
/* "64k", "1 MiB", "1.5M". A bare number counts in units of @unit bytes. */
bool unskew_parse_size(const char *what, const char *text, u64 unit, u64 max, u64 *bytes,
		       GError **error);
/* From 0 to 100, with or without the sign. */
bool unskew_parse_percent(const char *what, const char *text, double *percent, GError **error);
/* "0,2-4": adds the numbers to @list, of u32, in the order given. */
bool unskew_parse_numbers(const char *what, const char *text, u32 min, u32 max, GArray *list,
			  GError **error);
/* The same as a new list, sorted and without repeats; NULL if @text is no such list. */
GArray *unskew_parse_set(const char *text, u32 max);
void unskew_list_make_set(GArray *list);
/* "ax,%rbx r8": gives a bit for each enum reg. */
bool unskew_parse_regs(const char *text, u32 *mask, GError **error);
/* @word is in lower case. '_' can stand for '-'. */
bool unskew_parse_is(const char *text, const char *word);
/* Gives the index of @text among @choices. If @text is NULL, @index stays. */
bool unskew_parse_choice(const char *what, const char *text, const char *const *choices, u32 count,
			 u32 *index, GError **error);

/* "a,b": adds the index of each to @list, of u32. There has to be one at least. */
bool unskew_parse_choices(const char *what, const char *text, const char *const *choices, u32 count,
			  GArray *list, GError **error);

static inline u32 list_item(const GArray *list, unsigned int index)
{
	return g_array_index(list, u32, index);
}

static inline bool list_has(const GArray *list, u32 number)
{
	for (unsigned int i = 0; i < list->len; i++) {
		if (list_item(list, i) == number)
			return true;
	}
	return false;
}

#endif
