// SPDX-License-Identifier: GPL-2.0-or-later
#include "compare/comparison_formats.h"
#include "report/page.h"

EMBED(compare_body, "compare/pages/compare.html");
EMBED(compare_script, "compare/pages/compare.js");

void unskew_comparison_html(FILE *file, const struct comparison *comparison)
{
	g_autoptr(GString) data = g_string_new(NULL);

	unskew_comparison_json(data, comparison);
	unskew_page_write(file, "unskew compare", compare_body, data, compare_script);
}
