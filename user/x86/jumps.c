// SPDX-License-Identifier: GPL-2.0-or-later
#include "x86/jumps.h"
#include "x86/references.h"

#define OPCODE_INT3 0xcc
#define PREFIX_PAUSE 0xf3
#define CALL_LENGTH 5

bool unskew_is_speculation_trap(const struct binary *binary, u64 vaddr)
{
	static const u8 trap[] = { 0xf3, 0x90, 0x0f, 0xae, 0xe8 };
	u8 code[sizeof(trap)];

	return unskew_binary_read(binary, vaddr, code, sizeof(code)) == sizeof(code) &&
	       !memcmp(code, trap, sizeof(trap));
}

/* Every call and jump is asked about, and the bytes where a trap would start rule out nearly all. */
static bool may_be_retpoline(const struct binary *binary, u64 vaddr)
{
	u8 code[2] = { 0 }; /* behind a call without a prefix, and with one */

	unskew_binary_read(binary, vaddr + CALL_LENGTH, code, sizeof(code));
	return memchr(code, PREFIX_PAUSE, sizeof(code)) || memchr(code, OPCODE_INT3, sizeof(code));
}

bool unskew_is_retpoline(const struct binary *binary, u64 vaddr)
{
	struct insn insn;
	u64 next;

	if (!may_be_retpoline(binary, vaddr))
		return false;
	insn = unskew_insn_at(binary, vaddr);
	next = vaddr + insn.length;
	/* The kernel's trap is a lone int3, which the call skips. */
	return insn.kind == INSN_CALL &&
	       (unskew_is_speculation_trap(binary, next) ||
		(insn.operand == next + 1 && unskew_insn_at(binary, next).kind == INSN_TRAP));
}

bool unskew_call_is_push(const struct binary *binary, u64 vaddr)
{
	struct insn call = unskew_insn_at(binary, vaddr);
	struct full_insn first;

	return binary->kind == BINARY_KERNEL && unskew_is_retpoline(binary, vaddr) &&
	       unskew_insn_decode_full(binary, call.operand, &first) &&
	       first.mnemonic != ZYDIS_MNEMONIC_MOV;
}

bool unskew_call_is_jump(const struct binary *binary, const struct insn *insn)
{
	static const u8 lea_8_sp_sp[] = { 0x48, 0x8d, 0x64, 0x24, 0x08 };
	u8 code[sizeof(lea_8_sp_sp)];

	return insn->kind == INSN_CALL &&
	       unskew_binary_read(binary, insn->operand, code, sizeof(code)) == sizeof(code) &&
	       !memcmp(code, lea_8_sp_sp, sizeof(code));
}

/* The search takes as long as the function claims to be, so it is made only once. */
static const GPtrArray *far_jumpers_into(struct function *function, bool to_start)
{
	struct binary *binary = function->binary;
	g_autoptr(GArray) jumps = NULL;

	if (function->jumpers)
		return function->jumpers;
	function->jumpers = g_ptr_array_new();
	jumps = unskew_references_to(binary, function->start + !to_start, function->end, true);
	for (guint i = 0; i < jumps->len && function->jumpers->len < MAX_JUMPERS_INTO; i++) {
		struct function *from = unskew_function_at(
			binary, g_array_index(jumps, struct reference, i).source - 1);

		if (from && !g_ptr_array_find(function->jumpers, from, NULL))
			g_ptr_array_add(function->jumpers, from);
	}
	return function->jumpers;
}

u32 unskew_jumpers_into(struct function *function, bool to_start,
			struct function *found[MAX_JUMPERS_INTO])
{
	const GPtrArray *far = far_jumpers_into(function, to_start);
	/* The one before it may run on into it, or use a short jump. */
	struct function *before = unskew_function_at(function->binary, function->start - 1);
	u32 count = 0;

	for (; count < far->len; count++)
		found[count] = far->pdata[count];
	if (before && count < MAX_JUMPERS_INTO)
		found[count++] = before;
	return count;
}

struct function *unskew_jumps_back_to(const struct function *part)
{
	struct insn insn;

	for (u64 at = part->start; at < part->end && !part->is_plt; at += insn.length) {
		struct function *target;

		insn = unskew_insn_at(part->binary, at);
		if (insn.kind == INSN_UNKNOWN)
			break;
		if (insn.kind != INSN_JUMP && insn.kind != INSN_BRANCH)
			continue;
		target = unskew_function_at(part->binary, insn.operand);
		if (target && target != part && target->start != insn.operand)
			return target;
	}
	return NULL;
}
