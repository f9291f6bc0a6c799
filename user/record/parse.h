/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What people type. Letter case and surrounding space never matter; @what names the option. */
#ifndef UNSKEW_RECORD_PARSE_H
#define UNSKEW_RECORD_PARSE_H

#include "base/base.h"

#define MAX_CPUS 8192

/* Decimal, or hexadecimal after 0x. */
bool unskew_parse_number(const char *what, const char *text, u64 min, u64 max, u64 *value,
			 GError **error);
/* "64k", "1 MiB", "1.5M". A bare number counts in units of @unit bytes. */
bool unskew_parse_size(const char *what, const char *text, u64 unit, u64 max, u64 *bytes,
		       GError **error);
/* "0,2-4": returns the numbers as u32, sorted and without repeats. */
GArray *unskew_parse_list(const char *what, const char *text, u32 min, u32 max, GError **error);
/* "ax,%rbx r8": gives a bit for each enum reg. */
bool unskew_parse_regs(const char *text, u32 *mask, GError **error);
/* Gives the index of @text among the NULL-terminated @choices. '_' can stand for '-'. */
bool unskew_parse_choice(const char *what, const char *text, const char *const *choices,
			 unsigned int *index, GError **error);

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
