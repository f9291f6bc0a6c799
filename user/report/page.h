/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pages that are one file each. Their sources are in pages/. */
#ifndef UNSKEW_REPORT_PAGE_H
#define UNSKEW_REPORT_PAGE_H

#include <stdio.h>

#include "base/base.h"

#define EMBED(name, file)                                                      \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"user/" file "\"\n" \
		".byte 0\n.popsection");                                       \
	extern const char name[] __attribute__((visibility("hidden")))

void unskew_page_write(FILE *file, const char *title, const char *body, const GString *data,
		       const char *script);

#endif
