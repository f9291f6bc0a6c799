/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Lists the return addresses that a tracer has taken off the current task's stacks, to put its
 * trampoline there. Context: the overflow handler.
 */
#ifndef UNSKEW_HOOKS_H
#define UNSKEW_HOOKS_H

#include "ring.h"

struct unskew_span unskew_hooks_copy(struct unskew_output *out, bool of_kernel);

#endif
