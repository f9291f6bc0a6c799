// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/parse.h"
#include "recorder/sysfs.h"

static __printf(1, 0) char *read_text(const char *format, va_list args)
{
	g_autofree char *path = g_strdup_vprintf(format, args);
	char *text;

	return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

char *unskew_sysfs_text(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = read_text(format, args);
	va_end(args);
	return text;
}

s64 unskew_sysfs_number(s64 fallback, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;
	gint64 value;

	va_start(args, format);
	text = read_text(format, args);
	va_end(args);
	if (!text || !g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, &value, NULL))
		return fallback;
	return value;
}

GArray *unskew_sysfs_cpus(const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;

	va_start(args, format);
	text = read_text(format, args);
	va_end(args);
	return text ? unskew_parse_set(text, MAX_CPUS - 1) : NULL;
}
