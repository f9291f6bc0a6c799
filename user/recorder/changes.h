/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The kernel's code as it was at a past time, by perf's ksymbol and text-poke records.
 *
 * A sample is stored some time after it was taken, and /proc/kcore shows the present. So the records
 * are read ahead of the samples, and what they have changed since is undone in whatever is read.
 */
#ifndef UNSKEW_RECORDER_CHANGES_H
#define UNSKEW_RECORDER_CHANGES_H

#include "recorder/kcore.h"
#include "recorder/session.h"
#include "recorder/sink.h"

struct changes;

/* @kcore may be NULL. */
struct changes *unskew_changes_new(struct session *session, struct output *output,
				   const struct kcore *kcore);
/* Listens on each CPU that is online, from now on. Returns 0 or an errno. */
int unskew_changes_listen(struct changes *changes);
/* Reads ahead. A patch is announced in the capture at once, for it starts before its record. */
void unskew_changes_pull(struct changes *changes);
/* If records have been lost, forgets all, so that the past is the present, and returns true. */
bool unskew_changes_restart_if_lost(struct changes *changes);
/*
 * Moves the past on to the next change up to @time, and returns that until the next call, or NULL.
 * For CHANGE_PATCHED, *@bytes is the new code. *@made is its time.
 */
const struct change_record *unskew_changes_next(struct changes *changes, u64 time, const u8 **bytes,
						u64 *made);
/* Forgets what has been seen of a range that has been freed without a record. */
void unskew_changes_forget(struct changes *changes, u64 start, u64 end);
/* Returns how many of the @size bytes are known. */
size_t unskew_changes_read(struct changes *changes, u64 address, u8 *buffer, size_t size);
void unskew_changes_free(struct changes *changes);

#endif
