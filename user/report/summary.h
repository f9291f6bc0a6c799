/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What report prints: facts about the capture, and for each event a table or a tree of calls. */
#ifndef UNSKEW_REPORT_SUMMARY_H
#define UNSKEW_REPORT_SUMMARY_H

#include "report/table.h"

enum call_graphs {
	GRAPHS_NONE,
	GRAPHS_OF_CALLERS,
	GRAPHS_OF_CALLEES,
};

struct report_options {
	struct sort_keys keys; /* none for the default */
	bool by_inclusive;
	bool relative; /* shares are of the samples that the filter keeps */
	double percent_limit; /* rows below this in the sorted column are left out */
	bool has_limit;
	enum call_graphs graphs; /* under each row */
	double graph_limit; /* in percent */
	const char *callers; /* these two: the label whose tree takes the place of the table */
	const char *callees;
};

struct summary {
	const struct report_options *options;
	struct table table;
	struct table sources; /* these two: of the events with data accesses */
	struct table addresses;
};

void unskew_summary_init(struct summary *summary, const struct report_options *options);
void unskew_summary_clear(struct summary *summary);
void unskew_summary_add(struct summary *summary, const struct decoder *decoder);
/* Fails if no stack has the function whose callers or callees are wanted. */
bool unskew_summary_text(GString *out, const struct summary *summary, const struct decoder *decoder,
			 GError **error);

#endif
