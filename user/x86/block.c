// SPDX-License-Identifier: GPL-2.0-or-later
#include "x86/block.h"

/* The return address of a retpoline's call is a trap for speculation: pause, then lfence. */
static bool is_speculation_trap(const struct binary *binary, u64 vaddr)
{
	static const u8 trap[] = { 0xf3, 0x90, 0x0f, 0xae, 0xe8 };
	u8 code[sizeof(trap)];

	return unskew_binary_read(binary, vaddr, code, sizeof(code)) == sizeof(code) &&
	       !memcmp(code, trap, sizeof(trap));
}

const struct block *unskew_block_make(struct site *site)
{
	struct insn last = site->insn;
	u8 lengths[UINT8_MAX], count = 0;
	u64 end = site->vaddr;
	struct block *block;

	for (struct insn insn = last; insn.kind != INSN_UNKNOWN;
	     insn = unskew_insn_at(site->binary, end)) {
		last = insn;
		lengths[count++] = insn.length;
		end += insn.length;
		if (insn.kind != INSN_PLAIN || count == sizeof(lengths))
			break;
	}
	if (!count)
		return NULL;
	block = g_malloc0(sizeof(*block) + count);
	block->size = end - site->vaddr;
	block->count = count;
	block->kind = last.kind;
	block->target = (s64)(last.operand - site->vaddr);
	block->last = unskew_site_get(site->binary, end - last.length, false);
	if (insn_is_call(&last)) {
		block->return_site = unskew_site_get(site->binary, end, true);
		block->thunk_call = last.kind == INSN_CALL &&
				    is_speculation_trap(site->binary, end);
	}
	memcpy(block->lengths, lengths, count);
	site->block = block;
	return block;
}
