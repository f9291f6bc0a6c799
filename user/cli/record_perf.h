/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The 'perf record' command that comes closest to a recording, and needs no module. */
#ifndef UNSKEW_CLI_RECORD_PERF_H
#define UNSKEW_CLI_RECORD_PERF_H

#include "cli/record_options.h"

/* Quoted for the shell, and to be freed. @output is NULL for perf's own default. */
char *unskew_recording_as_perf(const struct recording *recording, const char *output);

#endif
