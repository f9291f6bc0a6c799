// SPDX-License-Identifier: GPL-2.0-or-later
#include "reconcile/code_doubts.h"

void unskew_doubt_code(const struct evidence *evidence G_GNUC_UNUSED,
		       struct stack *stack G_GNUC_UNUSED)
{
}
