/* SPDX-License-Identifier: GPL-2.0-or-later */
/* perf's ways to spell the options of a recording. */
#ifndef UNSKEW_CLI_RECORD_HABITS_H
#define UNSKEW_CLI_RECORD_HABITS_H

#include "cli/record_options.h"

/* Sets the options that --call-graph, -b and -e intel_pt// stand for, and fills in @sampled. */
bool unskew_recording_translate(struct recording *recording, GError **error);

#endif
