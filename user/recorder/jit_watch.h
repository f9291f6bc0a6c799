/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Follows the processes that have JIT code, and stores their perf maps and jitdump files. Some
 * runtimes write those as they exit, so each is stored whole, once its process or the recording ends.
 */
#ifndef UNSKEW_RECORDER_JIT_WATCH_H
#define UNSKEW_RECORDER_JIT_WATCH_H

#include "recorder/session.h"

struct jit_watch;

struct jit_watch *unskew_jit_watch_new(const struct session *session, struct output *output);
/* Has to see each sample and each record of a task or a mapping, before that is added. */
void unskew_jit_watch_note(struct jit_watch *watch, const struct record *record);
/* Ends a round. Stores the files of the processes that have ended, or with @all of every one. */
void unskew_jit_watch_store(struct jit_watch *watch, bool all);
void unskew_jit_watch_free(struct jit_watch *watch);

#endif
