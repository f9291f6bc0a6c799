/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A perf.data whose callchains are the decoder's stacks. */
#ifndef UNSKEW_EXPORT_PERF_DATA_H
#define UNSKEW_EXPORT_PERF_DATA_H

#include <stdio.h>

#include "decode/decoder.h"

/* Decodes all into @file, which has to be seekable. What it cannot hold joins the warnings. */
void unskew_perf_data_write(FILE *file, struct decoder *decoder, GError **error);

#endif
