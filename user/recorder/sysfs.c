// SPDX-License-Identifier: GPL-2.0-or-later
#include <elf.h>

#include "base/parse.h"
#include "capture/cursor.h"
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

struct build_id unskew_sysfs_build_id(const char *format, ...)
{
	g_autofree char *path = NULL, *notes = NULL;
	struct build_id id = {};
	struct cursor in;
	gsize size = 0;
	va_list args;

	va_start(args, format);
	path = g_strdup_vprintf(format, args);
	va_end(args);
	g_file_get_contents(path, &notes, &size, NULL);
	for (in = (struct cursor){ .at = (const u8 *)notes, .left = size }; in.left;) {
		u64 name_size = cursor_u32(&in), data_size = cursor_u32(&in),
		    type = cursor_u32(&in);
		const char *name = cursor_take(&in, (name_size + 3) / 4, 4);
		const u8 *data = cursor_take(&in, (data_size + 3) / 4, 4);

		if (in.overrun || type != NT_GNU_BUILD_ID || name_size != sizeof(ELF_NOTE_GNU) ||
		    memcmp(name, ELF_NOTE_GNU, name_size) != 0)
			continue;
		id.size = MIN(data_size, MAX_BUILD_ID);
		memcpy(id.bytes, data, id.size);
	}
	return id;
}
