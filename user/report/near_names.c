// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/near_names.h"

#define MAX_OFFERED 5

/* What was typed, in lower case and without a parameter list, since no label has one. */
static char *core_of(const char *text)
{
	return g_ascii_strdown(text, (gssize)(strcspn(text, "(") ?: strlen(text)));
}

bool unskew_fail_with_near_names(const char *problem, const char *typed, const GPtrArray *names,
				 GError **error)
{
	g_autoptr(GPtrArray) near = g_ptr_array_new_null_terminated(MAX_OFFERED, NULL, TRUE);
	g_autofree char *core = core_of(typed);
	g_autofree char *list = NULL;

	for (guint i = 0; i < names->len && near->len < MAX_OFFERED; i++) {
		g_autofree char *name = g_ascii_strdown(names->pdata[i], -1);

		if (strstr(name, core) && !g_ptr_array_find(near, names->pdata[i], NULL))
			g_ptr_array_add(near, names->pdata[i]);
	}
	if (!near->len)
		return unskew_fail(error, "%s '%s'; 'unskew report' lists the functions", problem,
				   typed);
	list = g_strjoinv("', '", (char **)near->pdata);
	return unskew_fail(error, "%s '%s'; give the whole name, such as '%s'", problem, typed,
			   list);
}
