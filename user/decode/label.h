/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names by which reports list things, and users choose them. All are interned. */
#ifndef UNSKEW_DECODE_LABEL_H
#define UNSKEW_DECODE_LABEL_H

#include "capture/info.h"
#include "x86/site.h"

const char *unskew_intern(const char *format, ...) __printf(1, 2);
/* Its symbol; else the start of its function, or just its binary. */
const char *unskew_site_label(struct site *site);
/* The label that a user means by @text, which may be a mangled name. */
const char *unskew_label_typed(const char *text);
/* The two halves of a hybrid CPU's event have the same. */
const char *unskew_event_label(const struct event_info *event);

static inline const char *file_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

#endif
