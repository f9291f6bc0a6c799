/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An earlier check --json. Its functions go by name, so that two builds compare. */
#ifndef UNSKEW_CHECK_BASELINE_H
#define UNSKEW_CHECK_BASELINE_H

#include "check/findings.h"

enum fate {
	FATE_REMAINS,
	FATE_FIXED,
	FATE_NOT_SAMPLED,
};

/* A function as one of the two runs saw it. */
struct version {
	u64 digest; /* of its layout; 0 if unknown, as in a baseline from release 1.0 */
	u64 size;
	u32 instructions; /* 0 if unknown */
	GArray *offsets; /* of u64, rising: the instructions that were checked */
};

struct old_finding {
	char *key;
	char *function;
	char *dso;
	char *kind;
	u64 digest;
	GArray *offsets;
	bool by_design; /* then it excuses no finding that is not */
	enum fate fate;
};

struct baseline {
	GPtrArray *findings; /* of struct old_finding */
	GHashTable *versions; /* see unskew_versions_new() */
	struct early_ends ends[NR_SIDES]; /* zeroes if it does not say */
};

/* Keeps the findings on @sides, which has a bit for each. */
struct baseline *unskew_baseline_read(const char *path, u32 sides, GError **error);
void unskew_baseline_free(struct baseline *baseline);
char *unskew_baseline_key(const char *dso, const char *function);

/* From a key to a GArray of the versions that share it, as static functions may. */
GHashTable *unskew_versions_new(void);
/* Takes over @key, and a reference to the offsets. */
void unskew_versions_add(GHashTable *versions, char *key, const struct version *version);

#endif
