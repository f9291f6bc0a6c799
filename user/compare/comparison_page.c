// SPDX-License-Identifier: GPL-2.0-or-later
#include "compare/comparison_formats.h"
#include "report/page.h"

EMBED(compare_style, "compare/pages/compare.css");
EMBED(compare_body, "compare/pages/compare.html");
EMBED(compare_plots_script, "compare/pages/compare_plots.js");
EMBED(compare_shifts_script, "compare/pages/compare_shifts.js");
EMBED(compare_script, "compare/pages/compare.js");

static const struct page compare_page = {
	.title = "unskew compare",
	.style = compare_style,
	.body = compare_body,
	.scripts = (const char *const[]){ compare_plots_script, compare_shifts_script,
					  compare_script, NULL },
};

void unskew_comparison_html(FILE *file, const struct comparison *comparison)
{
	g_autoptr(GString) data = g_string_new(NULL);

	unskew_comparison_json(data, comparison);
	unskew_page_write(file, &compare_page, data);
}
