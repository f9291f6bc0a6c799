// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/regs.h"

const char *const unskew_reg_names[NR_REGS] = {
	"ax", "dx",  "cx",  "bx",  "si",  "di",	 "bp",	"sp", "r8",
	"r9", "r10", "r11", "r12", "r13", "r14", "r15", "ip", "flags",
};
