/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A perf.data whose callchains are the decoder's stacks. */
#ifndef UNSKEW_OUTPUT_PERF_DATA_H
#define UNSKEW_OUTPUT_PERF_DATA_H

#include <stdio.h>

#include "analysis/decoder.h"

/* A record's size is 16 bits, and a frame may need a context mark as well. */
#define MAX_EXPORTED_FRAMES 4000

/* Decodes all into @file, which has to be seekable. Returns the number of stacks it had to cut. */
u64 unskew_perf_data_write(FILE *file, struct decoder *decoder, GError **error);

#endif
