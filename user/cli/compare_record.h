/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_CLI_COMPARE_RECORD_H
#define UNSKEW_CLI_COMPARE_RECORD_H

#include "record/options.h"

struct campaign {
	struct record_options options; /* but for the event's level and the path */
	GArray *levels; /* of u32; a level that comes again starts another set */
	u32 repeats;
	const char *keep; /* a directory, or NULL */
	bool quiet;
	bool (*take)(const char *path, u32 set, void *data, GError **error);
	void *data;
};

/* @text is a list such as "0,2,3", or NULL for all that this machine has. */
GArray *unskew_campaign_levels(const char *text, GError **error);
/* Records the command again and again, and hands each capture to @take. */
bool unskew_campaign_run(struct campaign *campaign, GError **error);

#endif
