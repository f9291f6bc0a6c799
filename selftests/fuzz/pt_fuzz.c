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

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	decode_edited(replace_trace, (struct cursor){ data, size, false }, ITRACE_PERIOD);
	return 0;
}
