// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sorted.h"
#include "x86/jumps.h"

#define OPCODE_JMP 0xe9
#define OPCODE_ESCAPE 0x0f
#define OPCODE_JCC 0x80 /* and the condition, behind the escape */
#define OPCODE_INT3 0xcc
#define PREFIX_PAUSE 0xf3
#define CALL_LENGTH 5
#define CHUNK 4096

struct far_jump {
	u64 target;
	struct function *from;
};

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

static void scan(struct function *function, GArray *jumps)
{
	/* Each piece overlaps the last by the length of a jump. */
	for (u64 start = function->start; start < function->end; start += CHUNK - 5) {
		u8 code[CHUNK];
		size_t size = unskew_binary_read(function->binary, start, code,
						 MIN(CHUNK, function->end - start));

		for (size_t i = 0; i + 5 <= size; i++) {
			struct far_jump jump = { start + i + 5, function };
			s32 distance;

			if (code[i] != OPCODE_JMP &&
			    (!i || code[i - 1] != OPCODE_ESCAPE || (code[i] & 0xf0) != OPCODE_JCC))
				continue;
			memcpy(&distance, code + i + 1, sizeof(distance));
			jump.target += distance;
			if ((jump.target < function->start || jump.target >= function->end) &&
			    unskew_binary_read(function->binary, jump.target, &(u8){ 0 }, 1))
				g_array_append_val(jumps, jump);
		}
		if (size < CHUNK)
			break;
	}
}

static const GArray *far_jumps_of(struct binary *binary)
{
	const GPtrArray *functions = unskew_functions_of(binary)->sorted;

	if (!binary->far_jumps) {
		binary->far_jumps = unskew_binary_own(
			binary, g_array_new(FALSE, FALSE, sizeof(struct far_jump)), g_array_unref);
		for (guint i = 0; binary->elf && i < functions->len; i++)
			scan(functions->pdata[i], binary->far_jumps);
		g_array_sort(binary->far_jumps, sorted_compare_u64);
	}
	return binary->far_jumps;
}

static u32 add_once(struct function **found, u32 count, struct function *function)
{
	for (u32 i = 0; i < count; i++)
		if (found[i] == function)
			return count;
	found[count] = function;
	return count + !!function;
}

u32 unskew_jumpers_into(struct function *function, bool to_start, struct function **found, u32 room)
{
	const GArray *jumps = far_jumps_of(function->binary);
	size_t i = sorted_count_up_to(jumps->data, jumps->len, sizeof(struct far_jump), load_u64,
				      function->start - to_start);
	u32 count = 0;

	for (; i < jumps->len && count < room; i++) {
		const struct far_jump *jump = &g_array_index(jumps, struct far_jump, i);

		if (jump->target >= function->end)
			break;
		count = add_once(found, count, jump->from);
	}
	/* The one before it may run on into it, or use a short jump. */
	if (count < room)
		count = add_once(found, count,
				 unskew_function_at(function->binary, function->start - 1));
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
