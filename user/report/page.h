/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pages that are one file each. Their sources are in pages/. */
#ifndef UNSKEW_REPORT_PAGE_H
#define UNSKEW_REPORT_PAGE_H

#include <stdio.h>

#include "base/base.h"

/* Defines @name as a string with the contents of @file, whose path starts below user/. */
#define EMBED(name, file)                                                      \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"user/" file "\"\n" \
		".byte 0\n.popsection");                                       \
	extern const char name[] __attribute__((visibility("hidden")))

/* What a page has beyond pages/page.css and pages/page.js, which all share. */
struct page {
	const char *title;
	const char *style;
	const char *body;
	const char *const *scripts; /* in the order in which they run, and then NULL */
};

/* The scripts find the JSON value @data as "data". */
void unskew_page_write(FILE *file, const struct page *page, const GString *data);

#endif
