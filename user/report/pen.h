/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Text for the outputs that have a line for each frame. The room is checked once for many pieces,
 * and each pen_*() function then writes at @at and returns the end of what it wrote.
 */
#ifndef UNSKEW_REPORT_PEN_H
#define UNSKEW_REPORT_PEN_H

#include "base/append.h"

#define HEX_DIGITS 16

/* Makes room for @most bytes at the end of @out. Call pen_finish() before any other use of it. */
static inline char *pen_start(GString *out, size_t most)
{
	size_t length = out->len;

	if (G_UNLIKELY(length + most >= out->allocated_len))
		g_string_truncate(g_string_set_size(out, length + most), length);
	return out->str + length;
}

static inline void pen_finish(GString *out, char *at)
{
	*at = 0;
	out->len = at - out->str;
}

#define pen_literal(at, text) ((char *)mempcpy(at, text, sizeof(text) - 1))

/* For the tool's own short words, which are copied before a call of strcpy() would get going. */
static inline char *pen_word(char *at, const char *word)
{
	while (*word)
		*at++ = *word++;
	return at;
}

static inline u32 hex_length(u64 value)
{
	return HEX_DIGITS - __builtin_clzll(value | 1) / 4;
}

/* Spreads the eight nibbles over eight bytes, and turns all of those into digits at once. */
static inline void pen_eight_digits(char *at, u32 value)
{
	const u64 ones = 0x0101010101010101ULL;
	u64 bytes = value;

	bytes = (bytes | bytes << 16) & 0x0000ffff0000ffffULL;
	bytes = (bytes | bytes << 8) & 0x00ff00ff00ff00ffULL;
	bytes = (bytes | bytes << 4) & 0x0f0f0f0f0f0f0f0fULL;
	bytes += '0' * ones + ((bytes + 6 * ones) >> 4 & ones) * ('a' - '0' - 10);
	bytes = GUINT64_TO_BE(bytes);
	memcpy(at, &bytes, sizeof(bytes));
}

/* It needs room for HEX_DIGITS, however short the number is. */
static inline char *pen_hex(char *at, u64 value)
{
	u32 length = hex_length(value);

	value <<= 4 * (HEX_DIGITS - length);
	pen_eight_digits(at, value >> 32);
	if (length > 8)
		pen_eight_digits(at + 8, value);
	return at + length;
}

/*
 * A user's text that no output has to escape, as nearly all names of threads and events are, is
 * appended as it is. For any other this appends nothing, and returns false.
 */
static inline bool append_if_plain(GString *out, const char *text)
{
	const char *end = text;

	while (g_ascii_isalnum(*end) || (*end >= '-' && *end <= ':') || *end == '_')
		end++;
	if (*end)
		return false;
	append_bytes(out, text, end - text);
	return true;
}

#endif
