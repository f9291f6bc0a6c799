// SPDX-License-Identifier: GPL-2.0-only
/* The input takes the place of the kept capture's trace. */
#include "decode.h"

#define ITRACE_PERIOD 97

static bool replace_trace(struct record *record, struct cursor input)
{
	if (record->type != RECORD_TRACE)
		return true;
	record->trace.data = input.at;
	record->trace.size = input.left;
	return !record->trace.offset;
}

static void name_slice(const struct slice *slice, void *data G_GNUC_UNUSED)
{
	site_symbol(slice->site);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	/* A timeline changes how jumps are followed, so half of all inputs get one. */
	struct tracer_options trace = { ITRACE_PERIOD,
					.listener.slice = size % 2 ? name_slice : NULL };

	decode_edited(replace_trace, (struct cursor){ data, size, false }, trace);
	return 0;
}
