/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Has every instruction of a binary judged, and keeps account of those that could not be. */
#ifndef UNSKEW_CHECK_SCAN_H
#define UNSKEW_CHECK_SCAN_H

#include "check/ruling.h"

/* A function that was not judged whole, or a stretch of code that is in no function. */
struct unjudged {
	struct site *site; /* its first such instruction */
	u64 size; /* of the function or the stretch */
	u32 instructions; /* how many are not judged; 0 for a stretch */
	enum ruling reason; /* of the first */
};

struct tally {
	const struct binary *binary;
	u64 functions;
	u64 functions_judged; /* those of which every instruction was */
	u64 instructions;
	u64 instructions_judged;
	u64 stray_bytes; /* in no function, and no padding */
};

struct scan {
	struct findings *findings;
	GArray *tallies; /* one for each binary */
	struct tally total;
	GArray *unjudged;
};

void unskew_scan_init(struct scan *scan, struct findings *findings);
void unskew_scan_clear(struct scan *scan);
/* Fails if @binary has no CFI, or nothing in it can be judged. It has to outlive @scan. */
bool unskew_scan_binary(struct scan *scan, struct binary *binary, GError **error);

#endif
