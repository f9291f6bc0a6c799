// SPDX-License-Identifier: GPL-2.0-only
/* The input is a whole perf.data. */
#include "decode.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	int fd = new_file();

	append(fd, data, size);
	decode(fd, (struct tracer_options){ 0 });
	return 0;
}
