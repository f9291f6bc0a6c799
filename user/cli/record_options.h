/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options of a recording, which record and compare share. */
#ifndef UNSKEW_CLI_RECORD_OPTIONS_H
#define UNSKEW_CLI_RECORD_OPTIONS_H

#include "cli/options.h"
#include "recorder/request.h"

struct recording {
	struct record_options options;
	char *command_line;
	char *sampled; /* the events, less a trace that is spelled as one */

	/* As they were typed. */
	char **events;
	char *period;
	char *frequency;
	char *stack_size;
	char *fp_max_frame;
	char *call_graph;
	bool branches;
	char *lbr;
	char *pt;
	char *pt_timing;
	char **pids;
	char **tids;
	char **cpus;
	char **regs;
	char **buffers;
};

void unskew_recording_add_options(struct recording *recording, struct command_line *line);
/* Once @line is parsed, fills in all options but the path. For --user-regs '?' it exits. */
bool unskew_recording_read(struct recording *recording, const struct command_line *line,
			   char **argv, GError **error);
void unskew_recording_clear(struct recording *recording);

typedef struct recording recording_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(recording_t, unskew_recording_clear)

#endif
