/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sees to it that the file behind each mapping can be found again. */
#ifndef UNSKEW_RECORDER_BINARIES_H
#define UNSKEW_RECORDER_BINARIES_H

#include "recorder/jit_watch.h"

struct binaries;

/* Stores the vDSO. With @embed, every file that is mapped will be stored too. */
struct binaries *unskew_binaries_new(struct output *output, struct jit_watch *jits, bool embed);
/*
 * Adds a mapping to the capture, with its file's build-id. The file goes ahead of it if its path
 * leads elsewhere or nowhere: it was deleted, or is in another mount namespace.
 */
void unskew_binaries_add_mapping(struct binaries *binaries, struct record *record);
/* Says what the time is now on the records' clock. */
void unskew_binaries_set_time(struct binaries *binaries, u64 now);
void unskew_binaries_free(struct binaries *binaries);

#endif
