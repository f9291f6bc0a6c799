// SPDX-License-Identifier: GPL-2.0-or-later
#include "x86/block.h"
#include "x86/jumps.h"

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
				    unskew_is_speculation_trap(site->binary, end);
	}
	memcpy(block->lengths, lengths, count);
	site->block = block;
	return block;
}
