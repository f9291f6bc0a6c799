// SPDX-License-Identifier: GPL-2.0-or-later
#include "x86/frame_rule.h"
#include "x86/frames.h"
#include "x86/jit_rule.h"

#define MAX_STEPS 1024
#define MAX_PENDING 32
#define MAX_ENTRY_BYTES 64
#define REGISTER_MOVE_LENGTH 3
#define FRAME_MOVE_LENGTH 4

/* From the weakest to the strongest. */
enum showing {
	SHOWS_NOTHING,
	SHOWS_TAIL_CALL, /* or a jump within a frame, which looks the same */
	SHOWS_USE_OF_BP, /* but a subroutine may work on its caller's frame */
	SHOWS_ALL,
};

struct path {
	u64 vaddr;
	bool called;
	bool adjusted_bp; /* to another value than a saved one */
	struct emulation state;
};

struct search {
	struct binary *binary;
	enum showing shown;
	const struct rule *rule;
	GHashTable *seen;
	u32 nr_pending;
	struct path pending[MAX_PENDING];
};

const struct rule *unskew_frame_pointer_rule(struct binary *binary)
{
	struct rule rule = {
		.cfa = { .base = REG_BP, .offset = 16 },
		.nr_saved = 2,
		.saved = { { NULL, -8, REG_IP, BASE_CFA, true },
			   { NULL, -16, REG_BP, BASE_CFA, true } },
	};

	return unskew_rule_intern(binary, &rule);
}

static bool is_loaded_from(struct value value, enum reg base)
{
	return value.kind == VALUE_LOADED && value.base == base;
}

/* NULL unless these two can be a return address and its frame's BP. */
static const struct rule *rule_for(struct binary *binary, struct value address, struct value bp)
{
	struct rule rule = { .cfa.base = REG_SP, .nr_saved = 1 };

	if (is_loaded_from(address, REG_SP) && address.offset >= 0) {
		rule.cfa.offset = address.offset + 8;
		rule.saved[0] = (struct location){ NULL, -8, REG_IP, BASE_CFA, true };
	} else if (address.kind == VALUE_SUM && address.base < NR_GENERAL_REGS &&
		   address.base != REG_SP && address.base != REG_BP && !address.offset) {
		rule.saved[0] = (struct location){ .reg = REG_IP, .base = address.base };
	} else {
		return NULL;
	}
	if (value_equal(bp, value_sum(REG_BP, 0)))
		rule.kept = BIT(REG_BP);
	else if (is_loaded_from(bp, REG_SP))
		rule.saved[rule.nr_saved++] = (struct location){ NULL, bp.offset - rule.cfa.offset,
								 REG_BP, BASE_CFA, true };
	else
		return NULL;
	return unskew_rule_intern(binary, &rule);
}

static void show(struct search *search, enum showing showing, const struct rule *rule)
{
	if (!rule || showing <= search->shown)
		return;
	search->shown = showing;
	search->rule = rule;
}

static bool uses_frame(const struct emulation *state, const struct full_insn *insn)
{
	for (int i = 0; value_equal(state->regs[REG_BP], value_sum(REG_BP, 0)) && i < 2; i++)
		if (insn->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    insn->operands[i].reg == ZYDIS_REGISTER_RBP && insn->operands[i].value < 0)
			return true;
	return false;
}

/* What the instruction that has just written BP shows: a frame is taken down, or is built. */
static void weigh_new_bp(struct search *search, const struct path *path)
{
	const struct emulation *state = &path->state;
	struct value bp = state->regs[REG_BP];
	struct full_insn next;

	if (is_loaded_from(bp, REG_BP) && !bp.offset) {
		show(search, SHOWS_ALL, unskew_frame_pointer_rule(search->binary));
		return;
	}
	/* Behind a call that never returns lies another function. HotSpot may set BP in two steps. */
	if (path->called || !value_is_on_stack(bp) ||
	    !unskew_insn_decode_full(search->binary, path->vaddr, &next) ||
	    (unskew_insn_writes(&next) & BIT(REG_BP)))
		return;
	show(search, SHOWS_ALL,
	     rule_for(search->binary, unskew_emulation_load(state, unskew_value_add(bp, 8)),
		      unskew_emulation_load(state, bp)));
}

static void weigh_return(struct search *search, const struct path *path)
{
	const struct emulation *state = &path->state;
	const struct rule *rule = rule_for(search->binary,
					   unskew_emulation_load(state, state->regs[REG_SP]),
					   state->regs[REG_BP]);
	const struct location *bp = rule ? rule_location(rule, REG_BP) : NULL;
	struct rule framed;

	/* A BP that has been saved right below the return address is taken for a frame pointer. */
	if (bp && location_is(bp, BASE_CFA, -16) && !path->adjusted_bp) {
		framed = *rule;
		framed.framed = true;
		rule = unskew_rule_intern(search->binary, &framed);
	}
	show(search, SHOWS_ALL, rule);
}

/* Whether the bytes before @vaddr read as a move of this length. */
static bool follows_move(struct binary *binary, u64 vaddr, u8 length, struct full_insn *move)
{
	return unskew_insn_decode_full(binary, vaddr - length, move) &&
	       move->flow.length == length && move->mnemonic == ZYDIS_MNEMONIC_MOV;
}

/*
 * HotSpot's interpreter returns by a jump to what it has popped, just after giving its caller's SP
 * back. It calls by a jump too, just after noting its SP in its frame.
 */
static void weigh_jump(struct search *search, const struct path *path, const struct full_insn *insn)
{
	const struct emulation *state = &path->state;
	struct value top = unskew_emulation_load(state, state->regs[REG_SP]);
	struct value target = unskew_emulation_operand(state, &insn->operands[0]);
	u64 vaddr = path->vaddr - insn->flow.length;
	struct binary *binary = search->binary;
	struct full_insn move;

	if (follows_move(binary, vaddr, REGISTER_MOVE_LENGTH, &move) &&
	    (unskew_insn_writes(&move) & BIT(REG_SP)))
		show(search, SHOWS_ALL, rule_for(binary, target, state->regs[REG_BP]));
	else if (follows_move(binary, vaddr, FRAME_MOVE_LENGTH, &move) && uses_frame(state, &move))
		show(search, SHOWS_USE_OF_BP, unskew_frame_pointer_rule(binary));
	else if (!path->called)
		show(search, SHOWS_TAIL_CALL, rule_for(binary, top, state->regs[REG_BP]));
}

static void follow(struct search *search, struct path *path)
{
	struct emulation *state = &path->state;
	struct full_insn insn;

	while (search->shown < SHOWS_ALL && g_hash_table_size(search->seen) < MAX_STEPS &&
	       g_hash_table_add(search->seen, GSIZE_TO_POINTER(path->vaddr)) &&
	       unskew_insn_decode_full(search->binary, path->vaddr, &insn)) {
		struct value bp = state->regs[REG_BP];

		if (uses_frame(state, &insn))
			show(search, SHOWS_USE_OF_BP, unskew_frame_pointer_rule(search->binary));
		unskew_emulation_step(state, &insn, path->vaddr);
		path->vaddr += insn.flow.length;
		if (!value_equal(bp, state->regs[REG_BP])) {
			path->adjusted_bp |= state->regs[REG_BP].kind != VALUE_LOADED;
			weigh_new_bp(search, path);
		}
		switch (insn.flow.kind) {
		case INSN_RETURN:
			weigh_return(search, path);
			return;
		case INSN_INDIRECT_JUMP:
			weigh_jump(search, path, &insn);
			return;
		case INSN_JUMP:
			path->vaddr = insn.flow.operand;
			break;
		case INSN_BRANCH:
			if (search->nr_pending == MAX_PENDING)
				break;
			search->pending[search->nr_pending] = *path;
			search->pending[search->nr_pending++].vaddr = insn.flow.operand;
			break;
		case INSN_CALL:
		case INSN_INDIRECT_CALL:
			path->called = true;
			if (unskew_function_starting_at(search->binary, path->vaddr))
				return;
			break;
		case INSN_PLAIN:
		case INSN_SYSCALL:
			break;
		default:
			return;
		}
	}
}

/* Whether the code from the function's start runs straight to the site, and leaves the stack alone. */
static bool is_at_entry(const struct site *site)
{
	u64 at = site->function ? site->function->start : 0;
	struct full_insn insn;

	if (site->is_return || site->vaddr - at > MAX_ENTRY_BYTES)
		return false;
	while (at < site->vaddr && unskew_insn_decode_full(site->binary, at, &insn) &&
	       (insn.flow.kind == INSN_PLAIN || insn.flow.kind == INSN_BRANCH) &&
	       !(unskew_insn_writes(&insn) & (BIT(REG_SP) | BIT(REG_BP))))
		at += insn.flow.length;
	return at == site->vaddr;
}

/* The next instruction that touches the stack is a call, whose callee builds the frame. */
static bool leaves_frame_to_callee(const struct site *site)
{
	struct full_insn insn;
	u64 at = site->vaddr;

	for (; at - site->function->start < MAX_ENTRY_BYTES; at += insn.flow.length)
		if (!unskew_insn_decode_full(site->binary, at, &insn) ||
		    insn.flow.kind != INSN_PLAIN || (unskew_insn_writes(&insn) & BIT(REG_SP)))
			break;
	insn.flow = unskew_insn_at(site->binary, at);
	return insn_is_call(&insn.flow);
}

/* A builtin is entered as a function is, so up to its first frame its entry can be trusted. */
static const struct rule *frameless_builtin_rule(const struct site *site)
{
	const struct rule *rule;
	struct emulation state;
	bool switches;

	if (!site->binary->elf || !site->function ||
	    !unskew_frame_at(site->function, site->vaddr, site->is_return, &state, &switches))
		return NULL;
	rule = unskew_frame_rule(site->binary, &state);
	return rule && (rule->kept & BIT(REG_BP)) ? rule : NULL;
}

static const struct rule *rule_of_code(const struct site *site)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autofree struct search *search = g_new0(struct search, 1);

	search->binary = site->binary;
	search->seen = seen;
	search->nr_pending = 1;
	search->pending[0].vaddr = site->vaddr;
	search->pending[0].called = site->is_return;
	unskew_emulation_start(&search->pending[0].state);
	while (search->nr_pending && search->shown < SHOWS_ALL) {
		struct path path = search->pending[--search->nr_pending];

		follow(search, &path);
	}
	if (search->shown == SHOWS_ALL)
		return search->rule;
	return site->cfi ? NULL : frameless_builtin_rule(site) ?: search->rule;
}

void unskew_jit_examine(struct site *site)
{
	if (!site->cfi && is_at_entry(site) && leaves_frame_to_callee(site))
		site->code = rule_for(site->binary, (struct value){ VALUE_LOADED, REG_SP, 0 },
				      value_sum(REG_BP, 0));
	else
		site->code = rule_of_code(site);
	site->rule = site->cfi ?: site->code;
}
