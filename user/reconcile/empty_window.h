/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Equal registers at the PEBS record and at the PMI show an empty window, unless they have merely
 * recurred. The rest of the sample may give that away.
 */
#ifndef UNSKEW_RECONCILE_EMPTY_WINDOW_H
#define UNSKEW_RECONCILE_EMPTY_WINDOW_H

#include "unwind/evidence.h"

/*
 * Sets @evidence->hidden_window if the two register sets agree, and yet the run-on, the TSC, the
 * LBR or the stack shows that instructions ran between them. A witness that the sample lacks
 * contradicts nothing. This has to be called before the sample is reconciled, as window_is_empty()
 * goes by it.
 */
void unskew_find_hidden_window(struct evidence *evidence);

#endif
