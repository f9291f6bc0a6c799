/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kinds of instruction on which a sample's half step can break a stack. */
#ifndef UNSKEW_X86_INSN_CLASS_H
#define UNSKEW_X86_INSN_CLASS_H

#include "x86/site.h"

enum insn_class {
	CLASS_CALL,
	CLASS_RETURN,
	CLASS_JUMP,
	CLASS_PUSH,
	CLASS_POP,
	CLASS_FRAME, /* any other that writes SP or BP: leave, sub from SP, mov SP to BP */
	CLASS_OTHER,
	CLASS_UNKNOWN,
	NR_INSN_CLASSES,
};

extern const char *const unskew_insn_class_names[NR_INSN_CLASSES];

enum insn_class unskew_insn_class(const struct site *site);

#endif
