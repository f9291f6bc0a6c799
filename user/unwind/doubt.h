/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a stack has for and against it. Layers only gather these; reconcile/verdict.c alone weighs
 * them. doubt.c says what each means.
 */
#ifndef UNSKEW_UNWIND_DOUBT_H
#define UNSKEW_UNWIND_DOUBT_H

#include "base/base.h"

/* How it is known that the frames are from the sample's own instant. */
enum proof {
	PROOF_NONE,
	PROOF_ONE_INSTANT, /* the event is not precise, so the IP is from the PMI too */
	PROOF_EMPTY_WINDOW,
	PROOF_LBR,
	PROOF_TRACE,
	NR_PROOFS,
};

enum doubt {
	/* About the instant */
	DOUBT_WINDOW = 1 << 0,
	DOUBT_HIDDEN_WINDOW = 1 << 1,
	DOUBT_NEXT_IP = 1 << 2,
	DOUBT_ONE_REGISTER_SET = 1 << 3,
	DOUBT_IBS = 1 << 4,
	DOUBT_LBR_REACH = 1 << 5,
	DOUBT_SEVERAL_PLACES = 1 << 6,
	DOUBT_TRACE_DISAGREES = 1 << 7,
	DOUBT_SPLICED = 1 << 8,
	/* About the code */
	DOUBT_OTHER_FILE = 1 << 9,
	DOUBT_MAPPINGS_LOST = 1 << 10,
	DOUBT_CODE_DIFFERS = 1 << 11,
	DOUBT_NO_CODE = 1 << 12,
	/* About a step's rule */
	DOUBT_UNCONFIRMED_RULE = 1 << 13,
	DOUBT_NO_TABLE = 1 << 14,
	DOUBT_WRONG_TABLE = 1 << 15,
	DOUBT_STACK_SWITCH = 1 << 16,
	/* About a call edge */
	DOUBT_UNSEEN_CALL = 1 << 17,
	DOUBT_INFERRED_CALLER = 1 << 18,
	DOUBT_FRAME_POINTER = 1 << 19,
	DOUBT_SKIPPED_CALLER = 1 << 20,
	DOUBT_ONE_WITNESS = 1 << 21,
	/* About the root */
	DOUBT_KERNEL_ROOT = 1 << 22,
	/* These two are about the code and an edge. Outputs list doubts in the order of their bits. */
	DOUBT_CODE_CHANGED = 1 << 23,
	DOUBT_RESUMED_STACK = 1 << 24,
};

#define NR_DOUBTS 25

/* Those that a second witness of the same frames settles. */
#define DOUBTS_OF_RULE (DOUBT_UNCONFIRMED_RULE | DOUBT_NO_TABLE | DOUBT_WRONG_TABLE)

struct reason {
	const char *name;
	const char *meaning;
};

extern const struct reason unskew_proofs[NR_PROOFS];
/* By the number of the doubt's bit. */
extern const struct reason unskew_doubts[NR_DOUBTS];

#endif
