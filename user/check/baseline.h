/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Holds findings against those of an earlier check --json, by symbol, so that two builds compare. */
#ifndef UNSKEW_CHECK_BASELINE_H
#define UNSKEW_CHECK_BASELINE_H

#include "check/findings.h"

enum fate {
	FATE_REMAINS,
	FATE_FIXED,
	FATE_NOT_SAMPLED,
};

struct old_finding {
	char *key;
	char *function;
	char *dso;
	char *kind;
	GArray *offsets;
	bool by_design; /* then it excuses no finding that is not */
	enum fate fate;
};

struct baseline {
	GPtrArray *findings; /* of struct old_finding */
	GHashTable *coverage;
};

struct baseline *unskew_baseline_read(const char *path, GError **error);
void unskew_baseline_free(struct baseline *baseline);
/* Sets the novelty of each finding, and the fate of each old one. */
void unskew_baseline_compare(struct baseline *baseline, struct findings *findings);

#endif
