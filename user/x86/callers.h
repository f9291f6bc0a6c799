/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The call graph backwards: every call that can have led to a function. */
#ifndef UNSKEW_X86_CALLERS_H
#define UNSKEW_X86_CALLERS_H

#include "x86/call_sites.h"

struct caller {
	u64 address; /* the return address, at run time */
	struct site *site;
};

struct callers {
	GArray *calls; /* of struct caller, by address */
	u32 nr_calls;
	bool too_many; /* then none is listed, and the count may be short */
	bool through_pointer; /* its address is taken, so the calls through pointers count too */
	bool through_dlsym; /* it is exported, so its address may have been taken unseen */
};

/*
 * The first use scans the function's binary, and those in @space that import it. The result lasts
 * until the mappings change.
 */
const struct callers *unskew_callers_of(struct space *space, struct function *function);
/* The same for one who needs no sites. */
const struct callers *unskew_ways_into(struct space *space, struct function *function);

#endif
