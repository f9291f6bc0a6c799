/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps users' text (symbols, paths, thread names) from acting as syntax in any output. */
#ifndef UNSKEW_BASE_TEXT_H
#define UNSKEW_BASE_TEXT_H

#include "base/base.h"

/* Control characters, invalid UTF-8 and the characters in @reserved become \xNN. */
void unskew_text_append(GString *out, const char *text, const char *reserved);
/* The same for a formatted text, with nothing reserved. */
void unskew_text_append_vprintf(GString *out, const char *format, va_list args) __printf(2, 0);
/*
 * Appends a quoted JSON string, or null. It is safe inside an HTML script element as well. A byte
 * that is not UTF-8 becomes the four characters \xNN.
 */
void unskew_text_append_json(GString *out, const char *text);
/* Both add a line to @lines, which owns its strings; the second only if it is not there yet. */
void unskew_text_add(GPtrArray *lines, const char *format, ...) __printf(2, 3);
void unskew_text_add_once(GPtrArray *lines, const char *format, va_list args) __printf(2, 0);

/* Editors on Windows put one ahead of UTF-8. */
static inline size_t byte_order_mark_size(const char *text)
{
	return g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0;
}

#endif
