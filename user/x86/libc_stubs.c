// SPDX-License-Identifier: GPL-2.0-or-later
#include "x86/libc_stubs.h"

#define MAX_ENTRY_STUB 128

static bool is_restorer(const struct binary *binary, u64 vaddr)
{
	/* mov $__NR_rt_sigreturn, to rax or to eax; syscall */
	static const struct {
		u8 code[9];
		u8 size;
	} forms[] = {
		{ { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 }, 9 },
		{ { 0xb8, 0x0f, 0, 0, 0, 0x0f, 0x05 }, 7 },
	};
	u8 code[sizeof(forms[0].code)];

	for (size_t i = 0; i < 2 * ARRAY_SIZE(forms); i++) {
		size_t size = forms[i / 2].size;
		u64 start = vaddr - (i % 2 ? size - 2 : 0);

		if (unskew_binary_read(binary, start, code, size) == size &&
		    !memcmp(code, forms[i / 2].code, size))
			return true;
	}
	return false;
}

const struct rule *unskew_restorer_rule(struct binary *binary, u64 vaddr)
{
	/* The order of struct sigcontext, which lies 40 bytes into the ucontext at SP. */
	static const u8 context[] = { REG_8,  REG_9,  REG_10, REG_11, REG_12, REG_13,
				      REG_14, REG_15, REG_DI, REG_SI, REG_BP, REG_BX,
				      REG_DX, REG_AX, REG_CX, REG_SP, REG_IP };
	struct rule rule;

	if (!binary->elf || !is_restorer(binary, vaddr))
		return NULL;
	rule = (struct rule){ .cfa.base = REG_SP, .signal = true };
	for (s32 i = ARRAY_SIZE(context); i--;)
		rule.saved[rule.nr_saved++] =
			(struct location){ NULL, 40 + 8 * i, context[i], REG_SP, true };
	return unskew_rule_intern(binary, &rule);
}

const struct rule *unskew_root_rule(struct binary *binary)
{
	struct rule rule = { .root = true };

	return unskew_rule_intern(binary, &rule);
}

/*
 * The loader's entry point has no CFI. It runs straight on, up to its jump to the program's.
 * Other libraries may name any of their functions as an entry point, which is never used.
 */
static bool in_entry_stub(const struct site *site)
{
	struct binary *binary = site->binary;
	u64 at = binary->entry, place = site_place(site);
	bool inside = false, calls = false;

	if (!at || place - at >= MAX_ENTRY_STUB)
		return false;
	/* Behind a call that does not return lies another function. */
	if (site->function && site->function->sized && site->function->start > at)
		return false;
	while (at - binary->entry < MAX_ENTRY_STUB) {
		struct insn insn = unskew_insn_at(binary, at);

		inside |= place - at < insn.length;
		calls |= insn_is_call(&insn);
		if (insn.kind != INSN_PLAIN && insn.kind != INSN_SYSCALL && !insn_is_call(&insn))
			break;
		at += insn.length;
	}
	return inside && (!binary->is_library || (calls && !site->cfi));
}

const struct rule *unskew_entry_stub_rule(const struct site *site)
{
	return in_entry_stub(site) ? unskew_root_rule(site->binary) : NULL;
}
