/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stores the running kernel's code: the files on disk lack what was patched at boot. */
#ifndef UNSKEW_RECORDER_KCORE_H
#define UNSKEW_RECORDER_KCORE_H

#include "recorder/kallsyms.h"

#define KCORE_PATH "/proc/kcore"

struct kcore;

/* Returns NULL, with a warning, if the code cannot be read. @kallsyms may be NULL. */
struct kcore *unskew_kcore_new(struct output *output, struct kallsyms *kallsyms);
/* Stores, unless it has already, each function that @sample refers to, and their direct callees. */
void unskew_kcore_store_for(struct kcore *kcore, const struct sample *sample);
void unskew_kcore_free(struct kcore *kcore);

#endif
