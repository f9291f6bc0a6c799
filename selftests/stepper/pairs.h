/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A capture that is made as it is read. Each instruction of a child serves as the PMI of one sample
 * for each window before it, and for each model of a PMU.
 */
#ifndef STEPPER_PAIRS_H
#define STEPPER_PAIRS_H

#include "capture/reader.h"
#include "shadow.h"

#define MAX_WINDOW 256

enum run_on {
	RUN_ON_UNKNOWN,
	RUN_ON_INSTRUCTIONS,
	RUN_ON_CYCLES,
	RUN_ON_MISSES, /* a rare event, whose count says nothing of the window's length */
};

struct model {
	const char *name;
	u32 precise;
	enum lbr_mode lbr;
	bool lbr_at_pebs;
	enum run_on run_on;
};

extern const struct model models[];
extern const u32 nr_models;

struct plan {
	char **argv;
	gboolean with_loader;
	int after_writes;
	bool (*from)(u64 ip); /* if not NULL, says where sampling starts */
	gint64 steps;
	GArray *windows; /* of u32 */
	char **models; /* their names, or NULL for all */
	int every; /* pass on only each such sample */
};

/* What is true of the sample that was read last. */
struct truth {
	u64 number;
	u32 window;
	const struct call *callers;
	bool recurred; /* instructions ran in the window, and left every register as it was */
};

struct reader *pairs_open(const struct plan *plan, struct truth *truth);

#endif
