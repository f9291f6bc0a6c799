// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sorted.h"
#include "x86/explore.h"
#include "x86/frames.h"
#include "x86/jumps.h"

#define MAX_LOOK_AHEAD 1024

static const struct frame_block *block_at(const struct frames *frames, u64 vaddr)
{
	size_t count = sorted_count_up_to(frames->blocks, frames->nr, sizeof(frames->blocks[0]),
					  load_u64, vaddr);

	return count && vaddr < frames->blocks[count - 1].end ? &frames->blocks[count - 1] : NULL;
}

/* The frames that hold @vaddr: those of @function, or of a function that it is a part of. */
static const struct frames *frames_around(struct function *function, u64 vaddr)
{
	struct function *parents[MAX_JUMPERS_INTO];
	s32 depth = function->frames && function->frames->is_entry ? 0 :
								     unskew_entry_depth(function);
	u32 count;

	if (function->is_plt || (!depth && block_at(unskew_frames_of(function), vaddr)))
		return unskew_frames_of(function);
	count = unskew_jumpers_into(function, depth, parents);
	for (u32 i = 0; i < count; i++)
		if (!unskew_entry_depth(parents[i]) &&
		    block_at(unskew_frames_of(parents[i]), vaddr))
			return parents[i]->frames;
	return unskew_frames_of(function);
}

bool unskew_frame_hides_tail_call(struct function *function)
{
	return unskew_frames_of(function)->endings & (ENDS_HIDDEN | ENDS_SWITCHED);
}

u64 unskew_frame_next(const struct frame_cursor *cursor, u64 vaddr)
{
	const struct frames *frames = cursor->frames;
	size_t count = sorted_count_up_to(frames->blocks, frames->nr, sizeof(frames->blocks[0]),
					  load_u64, vaddr);

	return count < frames->nr ? frames->blocks[count].start : UINT64_MAX;
}

u32 unskew_frame_inert(const struct frame_cursor *cursor)
{
	u64 offset = cursor->vaddr - cursor->block->start;
	u32 bits = offset < 8 * sizeof(inert_mask_t) ? (u16)(cursor->block->inert >> offset) : 0;

	return bits & 1 ? __builtin_ctz(~bits) + 1 : 0;
}

void unskew_frame_pass(struct frame_cursor *cursor, const struct full_insn *insn)
{
	unskew_emulation_step(&cursor->state, insn, cursor->vaddr);
	cursor->vaddr += insn->flow.length;
}

bool unskew_frame_seek(struct frame_cursor *cursor, struct function *function, u64 vaddr,
		       bool is_return)
{
	const struct frame_block *block = cursor->block;
	struct full_insn insn;

	if (!block || vaddr - is_return < cursor->vaddr || vaddr - is_return >= block->end) {
		cursor->frames = frames_around(function, vaddr - is_return);
		block = block_at(cursor->frames, vaddr - is_return);
		cursor->block = block;
		if (!block)
			return false;
		cursor->vaddr = block->start;
		memcpy(&cursor->state, block->state, emulation_size(block->state));
	}
	while (cursor->vaddr < vaddr) {
		u32 length = unskew_frame_inert(cursor);

		if (length)
			cursor->vaddr += length;
		else if (unskew_insn_decode_full(function->binary, cursor->vaddr, &insn))
			unskew_frame_pass(cursor, &insn);
		else
			break;
	}
	return cursor->vaddr == vaddr;
}

bool unskew_frame_at(struct function *function, u64 vaddr, bool is_return, struct emulation *state,
		     bool *switches)
{
	struct frame_cursor cursor = { 0 };
	bool reached = unskew_frame_seek(&cursor, function, vaddr, is_return);

	*switches = cursor.frames->endings & ENDS_SWITCHED;
	*state = cursor.state;
	return reached;
}

/* Returns whether some path from @vaddr ends in another way than in a switch. */
static bool may_stay(struct function *function, u64 vaddr, GHashTable *seen)
{
	while (g_hash_table_size(seen) < MAX_LOOK_AHEAD &&
	       g_hash_table_add(seen, GSIZE_TO_POINTER(vaddr))) {
		struct insn insn = unskew_insn_at(function->binary, vaddr);
		u64 next = vaddr + insn.length;
		struct emulation state;
		bool switches;

		if (insn.kind == INSN_RETURN || insn.kind == INSN_INDIRECT_JUMP)
			return unskew_frame_at(function, vaddr, false, &state, &switches) &&
			       !state.switched &&
			       value_equal(unskew_emulation_load(&state, state.regs[REG_SP]),
					   value_sum(REG_IP, 0));
		if (insn.kind == INSN_UNKNOWN || insn.kind == INSN_TRAP ||
		    (insn_is_call(&insn) && !unskew_frame_goes_on(function->binary, vaddr, next)) ||
		    (insn.kind == INSN_BRANCH && may_stay(function, insn.operand, seen)))
			return true;
		vaddr = insn.kind == INSN_JUMP ? insn.operand : next;
	}
	return false;
}

bool unskew_frame_must_switch(struct function *function, u64 vaddr)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	return !may_stay(function, vaddr, seen);
}

enum sp_fate unskew_sp_fate(const struct function *function, u64 vaddr)
{
	struct emulation state;
	struct full_insn insn;

	unskew_emulation_start(&state);
	for (u32 steps = 0; steps < MAX_LOOK_AHEAD; steps++) {
		if (vaddr >= function->end)
			return SP_IS_FINAL;
		if (!unskew_insn_decode_full(function->binary, vaddr, &insn))
			break;
		unskew_emulation_step(&state, &insn, vaddr);
		if (!value_is_from(state.regs[REG_SP], REG_SP))
			return SP_IS_LOADED;
		if (insn.flow.kind == INSN_TRAP)
			return SP_IS_FINAL;
		if (insn.flow.kind == INSN_RETURN || insn.flow.kind == INSN_INDIRECT_JUMP)
			return SP_IS_KEPT;
		if (insn.flow.kind != INSN_JUMP)
			vaddr += insn.flow.length;
		else if (insn.flow.operand - function->start < function->end - function->start)
			vaddr = insn.flow.operand;
		else
			break;
	}
	return SP_IS_UNCLEAR;
}
