// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/text.h"

/* The length of the printable character at @text, or 0 if its first byte needs an escape. */
static size_t printable_length(const char *text)
{
	u8 first = *text;
	gunichar character;

	if (first < 0x80)
		return first >= ' ' && first != 0x7f;
	character = g_utf8_get_char_validated(text, -1);
	if (!g_unichar_validate(character) || g_unichar_iscntrl(character))
		return 0;
	return g_utf8_next_char(text) - text;
}

/* Appends the run of characters that need no escape, and returns what follows it. */
static const char *append_plain(GString *out, const char *text, const char *reserved)
{
	const char *limit = text + strcspn(text, reserved), *end = text;
	size_t length;

	while (end < limit && (length = printable_length(end)))
		end += length;
	g_string_append_len(out, text, end - text);
	return end;
}

void unskew_text_append(GString *out, const char *text, const char *reserved)
{
	while (*(text = append_plain(out, text, reserved)))
		g_string_append_printf(out, "\\x%02x", (u8)*text++);
}

void unskew_text_append_json(GString *out, const char *text)
{
	if (!text) {
		g_string_append(out, "null");
		return;
	}
	g_string_append_c(out, '"');
	while (*(text = append_plain(out, text, "\"\\<"))) {
		u8 byte = *text++;

		if (byte == '"' || byte == '\\')
			g_string_append_printf(out, "\\%c", byte);
		else
			g_string_append_printf(out, byte < 0x80 ? "\\u%04x" : "\\\\x%02x", byte);
	}
	g_string_append_c(out, '"');
}

void unskew_text_append_vprintf(GString *out, const char *format, va_list args)
{
	g_autofree char *text = g_strdup_vprintf(format, args);

	unskew_text_append(out, text, "");
}

void unskew_text_add(GPtrArray *lines, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_ptr_array_add(lines, g_strdup_vprintf(format, args));
	va_end(args);
}

void unskew_text_add_once(GPtrArray *lines, const char *format, va_list args)
{
	char *line = g_strdup_vprintf(format, args);

	if (g_ptr_array_find_with_equal_func(lines, line, g_str_equal, NULL))
		g_free(line);
	else
		g_ptr_array_add(lines, line);
}
