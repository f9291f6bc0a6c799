// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/base.h"

bool unskew_fail(GError **error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_propagate_error(error,
			  g_error_new_valist(UNSKEW_ERROR, UNSKEW_ERROR_FAILED, format, args));
	va_end(args);
	return false;
}

bool unskew_misuse(GError **error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_propagate_error(error,
			  g_error_new_valist(UNSKEW_ERROR, UNSKEW_ERROR_USAGE, format, args));
	va_end(args);
	return false;
}
