// SPDX-License-Identifier: GPL-2.0-or-later
#include "x86/block.h"
#include "x86/jumps.h"

/* __switch_to_asm() has the next task in SI. No other kernel code loads SP through that. */
static bool switches_task(const struct binary *kernel, u64 vaddr)
{
	struct full_insn insn;

	return unskew_insn_decode_full(kernel, vaddr, &insn) &&
	       insn.mnemonic == ZYDIS_MNEMONIC_MOV &&
	       insn.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       insn.operands[0].reg == ZYDIS_REGISTER_RSP &&
	       insn.operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       insn.operands[1].reg == ZYDIS_REGISTER_RSI;
}

/* A patch renews the blocks that start in its function, so none may reach into the next. */
static bool ends_kernel_block(const struct site *start, u64 vaddr, u64 next)
{
	return (start->function && next >= start->function->end) ||
	       switches_task(start->binary, vaddr);
}

static void describe_kernel_block(struct block *block, const struct insn *last)
{
	const struct binary *kernel = block->last->binary;
	u64 vaddr = block->last->vaddr;

	block->switches_task = switches_task(kernel, vaddr);
	block->makes_no_frame = unskew_call_is_push(kernel, vaddr) ||
				unskew_call_is_jump(kernel, last);
	block->thunk_call = !block->makes_no_frame && unskew_is_retpoline(kernel, vaddr);
}

struct block *unskew_block_make(struct site *site)
{
	bool kernel = site->binary->kind == BINARY_KERNEL;
	struct insn last = site->insn;
	u8 lengths[UINT8_MAX], count = 0;
	u64 end = site->vaddr;
	struct block *block;

	for (struct insn insn = last; insn.kind != INSN_UNKNOWN;
	     insn = unskew_insn_at(site->binary, end)) {
		last = insn;
		lengths[count++] = insn.length;
		end += insn.length;
		if (insn.kind != INSN_PLAIN || count == sizeof(lengths) ||
		    (kernel && ends_kernel_block(site, end - insn.length, end)))
			break;
	}
	/* Copies of JIT code from memory may be of another time than a trace. */
	if (!count || (site->binary->jit && !(site->function && site->function->load)))
		return NULL;
	block = g_malloc0(sizeof(*block) + count);
	block->size = end - site->vaddr;
	block->count = count;
	block->first = site;
	block->kind = last.kind;
	block->target = (s64)(last.operand - site->vaddr);
	block->last = unskew_site_get(site->binary, end - last.length, false);
	if (insn_is_call(&last)) {
		block->return_site = unskew_site_get(site->binary, end, true);
		block->thunk_call = last.kind == INSN_CALL &&
				    unskew_is_speculation_trap(site->binary, end);
	}
	if (kernel)
		describe_kernel_block(block, &last);
	memcpy(block->lengths, lengths, count);
	site->block = block;
	return block;
}
