// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/unwind_table.h"
#include "x86/code_rule.h"
#include "x86/emulate.h"

#define MAX_STEPS 512
#define MAX_PENDING 32
#define SEEN_SLOTS (2 * MAX_STEPS)
#define PUSH_GOT_LENGTH 6

enum outcome {
	DEAD_END,
	AGREES,
	HAS_RULE,
	UNRELIABLE,
};

struct path {
	u64 vaddr;
	struct emulation state;
};

struct search {
	const struct site *site;
	/* Take a call to return only if the CFI is the same behind it: it may be a noreturn one. */
	bool careful;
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

static bool same_cfa(const struct rule *a, const struct rule *b)
{
	return a == b || (a && b && location_is(&a->cfa, b->cfa.base, b->cfa.offset));
}

static bool is_cfa(struct value value, const struct rule *rule)
{
	return rule && value.kind == VALUE_SUM && location_is(&rule->cfa, value.base, value.offset);
}

static bool call_returns(const struct search *search, u64 call, u64 next)
{
	struct binary *binary = search->site->binary;

	if (unskew_function_at(binary, call) != unskew_function_at(binary, next))
		return false;
	return !search->careful ||
	       same_cfa(unskew_cfi_rule(binary, call), unskew_cfi_rule(binary, next));
}

static bool add_saved(struct rule *rule, enum reg reg, struct value value)
{
	struct location location = { NULL, value.offset, reg, value.base,
				     value.kind == VALUE_LOADED };

	if (value.kind == VALUE_UNKNOWN)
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
	const struct rule *cfi = search->site->cfi;
	struct rule *rule = &search->rule;

	*rule = (struct rule){ .cfa = { .base = cfa.base, .offset = cfa.offset } };
	if (cfa.kind != VALUE_SUM || !add_saved(rule, REG_IP, unskew_emulation_load(state, slot))) {
		search->switches = true;
		return DEAD_END;
	}
	for (int reg = 0; reg < NR_GENERAL_REGS; reg++)
		if (CALLEE_SAVED_REGS & BIT(reg))
			add_saved(rule, reg, state->regs[reg]);
	if (!cfi)
		return HAS_RULE;
	/* It returns to somewhere else than it came from: a retpoline, or a switch of context. */
	if (!rule_is_ordinary(rule)) {
		search->switches = true;
		return DEAD_END;
	}
	/* An epilogue need not use the frame pointer; that it restores it shows that there is one. */
	if (is_cfa(cfa, cfi) ||
	    (cfi->cfa.base != REG_SP && cfa.base == REG_SP && !(rule->kept & BIT(cfi->cfa.base))))
		return AGREES;
	return HAS_RULE;
}

/* A PLT's header pushes a GOT entry and jumps to the lazy resolver, above two extra words. */
static s32 pushed_for_resolver(struct binary *binary, u64 jump)
{
	const struct function *function = unskew_function_at(binary, jump);
	u8 code[2];

	return function && function->is_plt &&
			       unskew_binary_read(binary, jump - PUSH_GOT_LENGTH, code, 2) == 2 &&
			       code[0] == 0xff && code[1] == 0x35 ?
		       16 :
		       0;
}

/* A place whose CFI is already confirmed is as good as a return, and usually much nearer. */
static bool meets_confirmed(const struct search *search, const struct path *path, bool after_call)
{
	const struct site *known = unskew_site_find(search->site->binary, path->vaddr, after_call);

	return known && known->confirmed &&
	       is_cfa(unskew_value_add(path->state.regs[known->cfi->cfa.base],
				       known->cfi->cfa.offset),
		      search->site->cfi);
}

/* Returns HAS_RULE to go on. A loop that moves SP, such as a stack probe, cannot be followed. */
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
	return ++search->steps < MAX_STEPS ? HAS_RULE : UNRELIABLE;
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
	struct binary *binary = search->site->binary;
	enum outcome outcome;
	struct full_insn insn;

	while ((outcome = visit(search, path)) == HAS_RULE) {
		u64 vaddr = path->vaddr;

		if (!unskew_insn_decode_full(binary, vaddr, &insn))
			return DEAD_END;
		unskew_emulation_step(&path->state, &insn);
		path->vaddr += insn.flow.length;
		switch (insn.flow.kind) {
		case INSN_RETURN:
			return at_return(search, &path->state, 0);
		case INSN_INDIRECT_JUMP:
			if (!insn.flow.operand)
				return DEAD_END;
			return at_return(search, &path->state, pushed_for_resolver(binary, vaddr));
		case INSN_JUMP:
			path->vaddr = insn.flow.operand;
			break;
		case INSN_BRANCH:
			take_branch(search, path, insn.flow.operand);
			break;
		case INSN_CALL:
		case INSN_INDIRECT_CALL:
			if (!call_returns(search, vaddr, path->vaddr))
				return DEAD_END;
			break;
		case INSN_PLAIN:
		case INSN_SYSCALL:
			break;
		default:
			return DEAD_END;
		}
		if (meets_confirmed(search, path, insn_is_call(&insn.flow)))
			return AGREES;
	}
	return outcome;
}

static enum outcome run(struct search *search, const struct site *site, bool careful)
{
	enum outcome outcome = DEAD_END;

	search->site = site;
	search->careful = careful;
	search->switches = false;
	search->steps = 0;
	search->nr_pending = 1;
	search->pending[0].vaddr = site->vaddr - (site->is_return ? site->insn.length : 0);
	unskew_emulation_start(&search->pending[0].state);
	memset(search->seen, 0, sizeof(search->seen));
	while (search->nr_pending && outcome == DEAD_END) {
		struct path path = search->pending[--search->nr_pending];

		outcome = follow(search, &path);
	}
	return outcome;
}

void unskew_code_rule_examine(struct site *site)
{
	enum outcome outcome;
	struct search search;

	if (site->insn.kind == INSN_UNKNOWN || (site->cfi && !rule_is_ordinary(site->cfi)))
		return;
	outcome = run(&search, site, !site->cfi);
	if (outcome == HAS_RULE && site->cfi)
		outcome = run(&search, site, true);
	site->confirmed = outcome == AGREES;
	site->switches = outcome == DEAD_END && search.switches;
	if (outcome == HAS_RULE)
		site->code = unskew_rule_intern(site->binary, &search.rule);
}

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

const struct rule *unskew_code_rule_restorer(struct binary *binary, u64 vaddr)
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
