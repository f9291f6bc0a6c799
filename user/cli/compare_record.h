/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_CLI_COMPARE_RECORD_H
#define UNSKEW_CLI_COMPARE_RECORD_H

#include "recorder/request.h"

struct campaign {
	const struct record_options *options; /* but for the event's level and the path */
	GArray *levels; /* of u32, or empty for all; a level that comes again starts another set */
	u32 repeats;
	const char *keep; /* a directory, or NULL */
	bool quiet;
	bool (*take)(const char *path, u32 set, void *data, GError **error);
	void *data;
};

/* Records the command again and again, for one event after the other, and hands each capture to @take. */
bool unskew_campaign_run(const struct campaign *campaign, GError **error);

#endif
