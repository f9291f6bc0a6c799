// SPDX-License-Identifier: GPL-2.0-or-later
#include "x86/emulate.h"
#include "x86/insn_class.h"

const char *const unskew_insn_class_names[NR_INSN_CLASSES] = {
	[CLASS_CALL] = "call",	 [CLASS_RETURN] = "return",   [CLASS_JUMP] = "jump",
	[CLASS_PUSH] = "push",	 [CLASS_POP] = "pop",	      [CLASS_FRAME] = "frame",
	[CLASS_OTHER] = "other", [CLASS_UNKNOWN] = "unknown",
};

enum insn_class unskew_insn_class(const struct site *site)
{
	struct emulation before, after;
	struct full_insn insn;

	if (!site || !unskew_insn_decode_full(site->binary, site->vaddr, &insn))
		return CLASS_UNKNOWN;
	if (insn_is_call(&insn.flow))
		return CLASS_CALL;
	if (insn.flow.kind == INSN_RETURN)
		return CLASS_RETURN;
	if (insn.flow.kind == INSN_JUMP || insn.flow.kind == INSN_INDIRECT_JUMP ||
	    insn.flow.kind == INSN_BRANCH)
		return CLASS_JUMP;
	if (insn.mnemonic == ZYDIS_MNEMONIC_PUSH)
		return CLASS_PUSH;
	if (insn.mnemonic == ZYDIS_MNEMONIC_POP)
		return CLASS_POP;
	unskew_emulation_start(&before);
	unskew_emulation_start(&after);
	unskew_emulation_step(&after, &insn, site->vaddr);
	if (value_equal(after.regs[REG_SP], before.regs[REG_SP]) &&
	    !value_equal(after.regs[REG_BP], before.regs[REG_SP]))
		return CLASS_OTHER;
	return CLASS_FRAME;
}
