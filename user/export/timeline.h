/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Calls as nested slices, in the trace-event JSON that Perfetto and speedscope open. */
#ifndef UNSKEW_EXPORT_TIMELINE_H
#define UNSKEW_EXPORT_TIMELINE_H

#include <stdio.h>

#include "decode/decoder.h"
#include "report/memo.h"

struct timeline {
	FILE *file;
	GString *out;
	const struct decoder *decoder;
	GHashTable *named_threads;
	struct memo labels; /* as JSON strings */
};

/* The decoder has to be opened with this listener, and @timeline must not move afterwards. */
struct slice_listener unskew_timeline_listener(struct timeline *timeline);
/* Decodes the whole capture into @file. */
void unskew_timeline_write(struct timeline *timeline, FILE *file, struct decoder *decoder,
			   GError **error);

#endif
