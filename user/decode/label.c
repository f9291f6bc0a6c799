// SPDX-License-Identifier: GPL-2.0-or-later
#include "decode/label.h"

const char *unskew_intern(const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;

	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	return g_intern_string(text);
}

const char *unskew_site_label(struct site *site)
{
	const char *file;

	if (!site)
		return g_intern_static_string("[unknown]");
	if (site_symbol(site))
		return g_intern_string(site_symbol(site));
	file = file_name(site_dso(site));
	if (site->function)
		return unskew_intern("%s+%#" PRIx64, file, site->function->start);
	return unskew_intern(*file == '[' ? "%s" : "[%s]", file);
}

const char *unskew_label_typed(const char *text)
{
	g_autofree char *name = g_strstrip(g_strdup(text));
	g_autofree char *demangled = unskew_demangle(name);

	return g_intern_string(demangled ?: name);
}

/* On a hybrid CPU one event becomes two, "cpu_core/cycles/P" and "cpu_atom/cycles/P". */
const char *unskew_event_label(const struct event_info *event)
{
	g_auto(GStrv) parts = g_strsplit(event->name, "/", 3);

	if (g_strv_length(parts) == 3 && g_str_has_prefix(event->name, "cpu_"))
		return unskew_intern("%s%s%s", parts[1], *parts[2] ? ":" : "", parts[2]);
	return g_intern_string(event->name);
}
