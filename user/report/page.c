// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/page.h"

EMBED(page_style, "report/pages/page.css");
EMBED(page_script, "report/pages/page.js");

/*
 * A capture's text cannot act as markup: it is only ever in @data, where each "<" has been escaped.
 * The content security policy forbids any request as well.
 */
void unskew_page_write(FILE *file, const struct page *page, const GString *data)
{
	fprintf(file,
		"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
		"<title>%s</title>\n<style>\n%s%s</style>\n%s"
		"<script type=\"application/json\" id=\"data\">",
		page->title, page_style, page->style, page->body);
	fwrite(data->str, 1, data->len, file);
	fprintf(file, "</script>\n<script>\n%s</script>\n", page_script);
	for (const char *const *script = page->scripts; *script; script++)
		fprintf(file, "<script>\n%s</script>\n", *script);
	fputs("</html>\n", file);
}
