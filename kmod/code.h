/* SPDX-License-Identifier: GPL-2.0-only */
/* Copies the code at a sample's IPs, so that a reader can tell whether it has the right binary. */
#ifndef UNSKEW_CODE_H
#define UNSKEW_CODE_H

#include "ring.h"

/*
 * Context: the overflow handler. @sample must hold only what the session may see by now: the code
 * is read at every IP that is left in it.
 */
struct unskew_span unskew_code_copy(struct unskew_output *out, const struct unskew_sample *sample);

#endif
