/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Puts a session's counters, sideband and trace on its targets. */
#ifndef UNSKEW_RECORDER_ATTACH_H
#define UNSKEW_RECORDER_ATTACH_H

#include "recorder/session.h"

/* The targets in the session's options; if there are none, the process @command at its exec. */
bool unskew_attach_targets(struct session *session, u32 command, GError **error);
/* Opens the sideband and the trace of a whole CPU. One that is offline gets none. */
bool unskew_attach_cpu_streams(struct session_cpu *cpu, GError **error);
/* The processes whose memory the targets run in, as u32. */
GArray *unskew_attach_list_processes(const struct record_options *options);

#endif
