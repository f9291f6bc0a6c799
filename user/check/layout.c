// SPDX-License-Identifier: GPL-2.0-or-later
#include "check/layout.h"
#include "x86/insn.h"

#define FNV_BASIS 0xcbf29ce484222325ULL
#define FNV_PRIME 0x100000001b3ULL

u64 unskew_layout_size(const struct function *function, u64 reach)
{
	u64 size = function->end - function->start;
	struct insn insn;

	for (u64 at = 0; !function->sized && at < MIN(size, MAX_FUNCTION_SIZE); at += insn.length) {
		insn = unskew_insn_at(function->binary, function->start + at);
		if (insn.kind == INSN_UNKNOWN)
			break;
		if ((insn.kind == INSN_BRANCH || insn.kind == INSN_JUMP) &&
		    insn.operand - function->start < size)
			reach = MAX(reach, insn.operand - function->start);
		if (at >= reach && (insn.kind == INSN_RETURN || insn.kind == INSN_JUMP))
			return at + insn.length;
	}
	return size;
}

/* Static keys, static calls and ftrace swap NOPs, jumps and calls of these lengths. */
static bool may_be_patched(const struct function *function, const struct insn *insn)
{
	return function->binary->kind == BINARY_KERNEL && (insn->length == 2 || insn->length == 5);
}

/*
 * This runs up to the next symbol and leaves out the padding. It cannot stop where
 * unskew_layout_size() does, since static keys change how far the jumps reach.
 */
u64 unskew_layout_digest(const struct function *function)
{
	u64 digest = FNV_BASIS, size = function ? function->end - function->start : 0;
	struct full_insn insn;

	for (u64 at = 0; at < MIN(size, MAX_FUNCTION_SIZE) &&
			 unskew_insn_decode_full(function->binary, function->start + at, &insn);
	     at += insn.flow.length) {
		if (may_be_patched(function, &insn.flow))
			digest = (digest ^ at << 16) * FNV_PRIME;
		else if (!insn.flow.padding)
			digest = (digest ^ at << 16 ^ insn.mnemonic) * FNV_PRIME;
	}
	return digest == FNV_BASIS ? 0 : digest;
}
