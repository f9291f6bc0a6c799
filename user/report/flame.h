/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_REPORT_FLAME_H
#define UNSKEW_REPORT_FLAME_H

#include <stdio.h>

#include "decode/decoder.h"

/*
 * Decodes the capture, and writes its flame graph as one page. If the decoding fails, @error is
 * set, and the page has the samples up to there and says so.
 */
void unskew_flame_write(FILE *file, struct decoder *decoder, GError **error);

#endif
