/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Folded stacks, as flamegraph.pl and speedscope read them. */
#ifndef UNSKEW_EXPORT_FOLDED_H
#define UNSKEW_EXPORT_FOLDED_H

#include <stdio.h>

#include "report/profile.h"

/* Lines start with the event's name only if there are several. */
void unskew_folded_write(FILE *file, const struct profile *profile, bool count_samples);

#endif
