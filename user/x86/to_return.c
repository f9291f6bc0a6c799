// SPDX-License-Identifier: GPL-2.0-or-later
#include "x86/explore.h"
#include "x86/jumps.h"
#include "x86/to_return.h"

#define MAX_STEPS 512
#define MAX_PENDING 32
#define SEEN_SLOTS (2 * MAX_STEPS)
#define PUSH_GOT_LENGTH 6

enum outcome {
	GO_ON,
	DEAD_END,
	HAS_RULE,
	UNRELIABLE,
};

struct path {
	u64 vaddr;
	struct emulation state;
};

struct search {
	struct binary *binary;
	bool switches;
	u32 steps;
	u32 nr_pending;
	struct path pending[MAX_PENDING];
	struct {
		u32 vaddr;
		struct value sp;
	} seen[SEEN_SLOTS];
	struct rule rule;
};

static bool add_saved(struct rule *rule, enum reg reg, struct value value)
{
	struct location location = { NULL, value.offset, reg, value.base,
				     value.kind == VALUE_LOADED };

	if (value.kind == VALUE_UNKNOWN || value.base >= NR_GENERAL_REGS)
		return false;
	if (location.in_memory && value.base == rule->cfa.base) {
		location.base = BASE_CFA;
		location.offset -= rule->cfa.offset;
	}
	if (!location.in_memory && location_is(&location, reg, 0))
		rule->kept |= BIT(reg);
	else
		rule->saved[rule->nr_saved++] = location;
	return true;
}

/* @above is the number of bytes that lie on the stack above the return address. */
static enum outcome at_return(struct search *search, const struct emulation *state, s32 above)
{
	struct value slot = unskew_value_add(state->regs[REG_SP], above);
	struct value cfa = unskew_value_add(slot, 8);
	struct rule *rule = &search->rule;

	*rule = (struct rule){ .cfa = { .base = cfa.base, .offset = cfa.offset } };
	/* A return address that the path has put there itself is a jump's target. */
	if (cfa.kind != VALUE_SUM || cfa.base >= NR_GENERAL_REGS ||
	    !add_saved(rule, REG_IP, unskew_emulation_load(state, slot)) ||
	    !rule_is_ordinary(rule)) {
		search->switches |= state->switched;
		return DEAD_END;
	}
	for (int reg = 0; reg < NR_GENERAL_REGS; reg++)
		if (CALLEE_SAVED_REGS & BIT(reg))
			add_saved(rule, reg, state->regs[reg]);
	return HAS_RULE;
}

/*
 * A PLT's header pushes a GOT entry and jumps through the next to the lazy resolver, above two extra
 * words. The stub for TLS descriptors pushes the same entry, but is called, and has only that one.
 */
static s32 pushed_for_resolver(struct binary *binary, u64 jump, u64 slot)
{
	const struct function *function = unskew_function_at(binary, jump);
	u8 code[2];

	if (!function || !function->is_plt ||
	    unskew_binary_read(binary, jump - PUSH_GOT_LENGTH, code, 2) != 2 || code[0] != 0xff ||
	    code[1] != 0x35)
		return 0;
	return unskew_insn_at(binary, jump - PUSH_GOT_LENGTH).operand + 8 == slot ? 16 : 8;
}

/* A loop that moves SP, such as a stack probe, cannot be followed. */
static enum outcome visit(struct search *search, const struct path *path)
{
	struct value sp = path->state.regs[REG_SP];
	u32 key = (u32)path->vaddr | BIT(31), slot = key % SEEN_SLOTS;

	while (search->seen[slot].vaddr && search->seen[slot].vaddr != key)
		slot = (slot + 1) % SEEN_SLOTS;
	if (search->seen[slot].vaddr)
		return sp.kind && search->seen[slot].sp.kind &&
				       sp.base == search->seen[slot].sp.base &&
				       sp.offset != search->seen[slot].sp.offset ?
			       UNRELIABLE :
			       DEAD_END;
	search->seen[slot].vaddr = key;
	search->seen[slot].sp = sp;
	return ++search->steps < MAX_STEPS ? GO_ON : UNRELIABLE;
}

static void take_branch(struct search *search, struct path *path, u64 target)
{
	/* Backwards first, so that a loop is seen before what follows it. */
	u64 later = MAX(target, path->vaddr);

	path->vaddr = MIN(target, path->vaddr);
	if (search->nr_pending < MAX_PENDING)
		search->pending[search->nr_pending++] = (struct path){ later, path->state };
}

static enum outcome follow(struct search *search, struct path *path)
{
	struct binary *binary = search->binary;
	enum outcome outcome;
	struct full_insn insn;

	while ((outcome = visit(search, path)) == GO_ON) {
		u64 vaddr = path->vaddr;

		if (!unskew_insn_decode_full(binary, vaddr, &insn))
			return DEAD_END;
		unskew_emulation_step(&path->state, &insn, vaddr);
		path->vaddr += insn.flow.length;
		switch (insn.flow.kind) {
		case INSN_RETURN:
			return at_return(search, &path->state, 0);
		case INSN_INDIRECT_JUMP:
			/* Only one through a fixed slot is sure to be a tail call. */
			search->switches |= path->state.switched;
			if (!insn.flow.operand)
				return DEAD_END;
			return at_return(search, &path->state,
					 pushed_for_resolver(binary, vaddr, insn.flow.operand));
		case INSN_JUMP:
			path->vaddr = insn.flow.operand;
			break;
		case INSN_BRANCH:
			take_branch(search, path, insn.flow.operand);
			break;
		case INSN_CALL:
		case INSN_INDIRECT_CALL:
		case INSN_SYSCALL:
			if (unskew_call_is_push(binary, vaddr)) {
				unskew_emulation_push_unknown(&path->state);
				path->vaddr = insn.flow.operand;
				break;
			}
			/* A retpoline leaves the stack as a tail call does. */
			if (unskew_is_retpoline(binary, vaddr))
				return at_return(search, &path->state, 0);
			if (!unskew_frame_goes_on(binary, vaddr, path->vaddr))
				return DEAD_END;
			break;
		case INSN_PLAIN:
			break;
		default:
			return DEAD_END;
		}
	}
	return outcome;
}

const struct rule *unskew_rule_to_return(struct binary *binary, u64 vaddr, bool *switches)
{
	g_autofree struct search *search = g_new0(struct search, 1);
	enum outcome outcome = DEAD_END;

	search->binary = binary;
	search->nr_pending = 1;
	search->pending[0].vaddr = vaddr;
	unskew_emulation_start(&search->pending[0].state);
	while (search->nr_pending && outcome == DEAD_END) {
		struct path path = search->pending[--search->nr_pending];

		outcome = follow(search, &path);
	}
	*switches |= outcome == DEAD_END && search->switches;
	return outcome == HAS_RULE ? unskew_rule_intern(binary, &search->rule) : NULL;
}
