// SPDX-License-Identifier: GPL-2.0-or-later
#include "x86/emulate.h"

#define UNKNOWN ((struct value){ VALUE_UNKNOWN, 0, 0 })
#define MAX_OFFSET (1 << 30) /* so that the difference of two fits an s32 */
#define SYSCALL_RESULTS (BIT(REG_AX) | BIT(REG_CX) | BIT(REG_11))
/* Code that realigns its stack keeps the SP from before, or from just after, its pushes. */
#define MAX_PUSHED_BYTES 64

void unskew_emulation_start(struct emulation *state)
{
	*state = (struct emulation){ 0 };
	for (u32 reg = 0; reg < NR_GENERAL_REGS; reg++)
		state->regs[reg] = value_sum(reg, 0);
}

void unskew_emulation_enter(struct emulation *state, s32 depth)
{
	*state = (struct emulation){ .memory_unknown = true, .nr_stores = 1 };
	for (u32 reg = 0; reg < NR_GENERAL_REGS; reg++)
		if (FOLLOWED_REGS & BIT(reg))
			state->regs[reg] = value_sum(reg, 0);
	state->regs[REG_SP] = value_sum(REG_SP, -depth);
	state->stores[0].address = value_sum(REG_SP, 0);
	state->stores[0].content = value_sum(REG_IP, 0);
}

struct value unskew_value_add(struct value value, s64 amount)
{
	amount += value.offset;
	if (value.kind != VALUE_SUM || amount >= MAX_OFFSET || amount <= -MAX_OFFSET)
		return UNKNOWN;
	return value_sum(value.base, (s32)amount);
}

static bool same_frame(const struct store *a, const struct store *b)
{
	return a->address.base == b->address.base && a->index == b->index && a->scale == b->scale;
}

static struct value load(const struct emulation *state, struct store slot)
{
	if (slot.address.kind != VALUE_SUM)
		return UNKNOWN;
	for (const struct store *known = state->stores; known < state->stores + state->nr_stores;
	     known++)
		if (same_frame(known, &slot) && known->address.offset == slot.address.offset)
			return known->content;
	if (state->memory_unknown || slot.scale || slot.address.base >= NR_GENERAL_REGS)
		return UNKNOWN;
	slot.address.kind = VALUE_LOADED;
	return slot.address;
}

struct value unskew_emulation_load(const struct emulation *state, struct value address)
{
	return load(state, (struct store){ .address = address });
}

static void drop_store(struct emulation *state, u32 i)
{
	memmove(&state->stores[i], &state->stores[i + 1],
		(--state->nr_stores - i) * sizeof(struct store));
}

/* Other data is not worth a place: no epilogue reads it back into SP or a saved register. */
static bool is_worth_keeping(const struct emulation *state, const struct store *slot)
{
	struct value content = slot->content;

	if (!state->memory_unknown && value_equal(slot->address, state->regs[REG_SP]))
		return true;
	if (value_is_from(content, REG_SP))
		return (content.offset >= -MAX_PUSHED_BYTES || state->switched) &&
		       state->nr_stores < MAX_STORES - 1;
	return content.kind == VALUE_SUM && !content.offset && content.base <= REG_IP &&
	       (BIT(content.base) & (CALLEE_SAVED_REGS | BIT(REG_IP)));
}

static void store(struct emulation *state, struct store slot, s32 size)
{
	bool overwrites = false;

	if (!value_is_on_stack(slot.address) && !value_equal(slot.address, state->regs[REG_SP]))
		return;
	for (u32 i = state->nr_stores; i--;) {
		s32 distance = state->stores[i].address.offset - slot.address.offset;

		if (same_frame(&state->stores[i], &slot) && distance > -8 && distance < size) {
			drop_store(state, i);
			overwrites = true;
		}
	}
	if (!is_worth_keeping(state, &slot) && (state->memory_unknown || !overwrites))
		return;
	if (state->nr_stores == MAX_STORES)
		state->memory_unknown = true;
	else
		state->stores[state->nr_stores++] = slot;
}

static void set_reg(struct emulation *state, int reg, struct value value)
{
	state->regs[reg] = value;
	for (u32 i = state->nr_stores; i--;)
		if (state->stores[i].scale && state->stores[i].index == reg)
			drop_store(state, i);
}

static u32 anchor_at(u64 vaddr, bool at_join)
{
	return NR_REGS + (vaddr * 2 + at_join) % BIT(29);
}

u64 unskew_anchor_origin(struct value value, u64 near)
{
	u32 name = value.base - NR_REGS;

	if (value.kind != VALUE_SUM || value.base < NR_REGS || name % 2)
		return 0;
	/* The name has the low 28 bits of the address. */
	return near + (s32)((name / 2 - (u32)near) << 4) / 16;
}

/* In a loop, what the anchor named the last time is stale. */
static void drop_anchor(struct emulation *state, u32 anchor)
{
	for (int reg = 0; reg < NR_GENERAL_REGS; reg++)
		if (state->regs[reg].base == anchor)
			state->regs[reg] = UNKNOWN;
	for (u32 i = state->nr_stores; i--;)
		if (state->stores[i].address.base == anchor)
			drop_store(state, i);
	state->regs[REG_SP] = value_sum(anchor, 0);
}

const struct store *unskew_emulation_parked_sp(const struct emulation *state)
{
	for (u32 i = state->nr_stores; i--;)
		if (value_is_from(state->stores[i].content, REG_SP) &&
		    state->stores[i].address.base != REG_SP)
			return &state->stores[i];
	return NULL;
}

/*
 * OpenSSL moves SP in counted loops, and keeps the parked SP at one distance from it. The count
 * is beyond this analysis, so the distance of the first path to arrive is taken for all. Where
 * that is wrong, the rule will differ from the table's, and prove nothing.
 */
static void meet_depths(struct emulation *state, const struct emulation *before, u32 anchor)
{
	const struct store *parked = unskew_emulation_parked_sp(before);
	struct value sp = before->regs[REG_SP];

	drop_anchor(state, anchor);
	if (parked && parked->address.base == sp.base &&
	    !value_is_from(state->regs[REG_BP], sp.base)) {
		if (unskew_emulation_parked_sp(state))
			drop_store(state, unskew_emulation_parked_sp(state) - state->stores);
		if (state->nr_stores == MAX_STORES)
			return;
		state->stores[state->nr_stores] = *parked;
		state->stores[state->nr_stores++].address =
			value_sum(anchor, parked->address.offset - sp.offset);
	}
}

bool unskew_emulation_meet(struct emulation *state, const struct emulation *other, u64 vaddr)
{
	struct emulation before;

	if (state->regs[REG_SP].kind && !memcmp(state, other, emulation_size(state)))
		return false;
	emulation_copy(&before, state);
	for (int reg = 0; reg < NR_GENERAL_REGS; reg++)
		if (!value_equal(state->regs[reg], other->regs[reg]))
			state->regs[reg] = UNKNOWN;
	for (u32 i = state->nr_stores; i--;)
		if (!value_equal(state->stores[i].content, load(other, state->stores[i])))
			drop_store(state, i);
	if (!state->regs[REG_SP].kind)
		meet_depths(state, &before, anchor_at(vaddr, true));
	state->switched |= other->switched;
	state->sp_escaped |= other->sp_escaped;
	return memcmp(&before, state, emulation_size(state)) != 0;
}

static int whole_reg(const struct operand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER || operand->size != 64)
		return -1;
	return general_reg(operand->reg);
}

static struct store slot_of(const struct emulation *state, const struct operand *operand)
{
	int base = general_reg(operand->reg), index = general_reg(operand->index);

	if (base < 0 || (index < 0 && operand->index != ZYDIS_REGISTER_NONE) ||
	    operand->has_segment)
		return (struct store){ .address = UNKNOWN };
	return (struct store){
		.address = unskew_value_add(state->regs[base], operand->value),
		.index = MAX(index, 0),
		.scale = index < 0 ? 0 : operand->scale,
	};
}

static struct value read_operand(const struct emulation *state, const struct operand *operand)
{
	int reg = whole_reg(operand);

	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 64)
		return load(state, slot_of(state, operand));
	return reg < 0 || state->regs[reg].kind == VALUE_FRAME_SIZE ? UNKNOWN : state->regs[reg];
}

struct value unskew_emulation_operand(const struct emulation *state, const struct operand *operand)
{
	return read_operand(state, operand);
}

static void write_operand(struct emulation *state, const struct operand *operand,
			  struct value value)
{
	if (operand->size != 64)
		value = UNKNOWN;
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		struct store slot = slot_of(state, operand);

		slot.content = value;
		state->sp_escaped |= value_is_from(value, REG_SP) &&
				     !value_is_on_stack(slot.address);
		if (slot.address.kind)
			store(state, slot, operand->size / 8);
	} else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		int reg = general_reg(operand->reg);

		if (reg >= 0)
			set_reg(state, reg, value);
	}
}

static struct value pop(struct emulation *state)
{
	struct value top = unskew_emulation_load(state, state->regs[REG_SP]);

	state->regs[REG_SP] = unskew_value_add(state->regs[REG_SP], 8);
	return top;
}

static void push(struct emulation *state, struct value value)
{
	state->regs[REG_SP] = unskew_value_add(state->regs[REG_SP], -8);
	if (state->regs[REG_SP].kind)
		store(state, (struct store){ .address = state->regs[REG_SP], .content = value }, 8);
}

void unskew_emulation_push_unknown(struct emulation *state)
{
	push(state, UNKNOWN);
}

static void clobber(struct emulation *state, u32 regs)
{
	for (regs &= GENERAL_REGS; regs; regs &= regs - 1)
		set_reg(state, __builtin_ctz(regs), UNKNOWN);
}

/* Rust makes a large frame by "mov $size,%eax; call __rust_probestack; sub %rax,%rsp". */
static bool is_frame_size(const struct full_insn *insn)
{
	const struct operand *target = &insn->operands[0], *source = &insn->operands[1];

	return target->type == ZYDIS_OPERAND_TYPE_REGISTER && target->reg == ZYDIS_REGISTER_EAX &&
	       source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
	       source->value >= (s32)CAPTURE_PAGE_SIZE && source->value < MAX_OFFSET;
}

/* Returns false for an instruction whose results are of no interest. */
static bool compute(struct emulation *state, const struct full_insn *insn)
{
	const struct operand *target = &insn->operands[0], *source = &insn->operands[1];
	s64 sign = insn->mnemonic == ZYDIS_MNEMONIC_SUB ? -1 : 1;
	struct store slot;
	struct value old;

	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
		push(state, read_operand(state, target));
		return true;
	case ZYDIS_MNEMONIC_PUSHFQ:
		push(state, UNKNOWN);
		return true;
	case ZYDIS_MNEMONIC_POP:
		write_operand(state, target, pop(state));
		return true;
	case ZYDIS_MNEMONIC_POPFQ:
		pop(state);
		return true;
	case ZYDIS_MNEMONIC_LEAVE:
		state->regs[REG_SP] = state->regs[REG_BP];
		set_reg(state, REG_BP, pop(state));
		return true;
	case ZYDIS_MNEMONIC_MOV:
		write_operand(state, target, read_operand(state, source));
		if (is_frame_size(insn))
			state->regs[REG_AX] =
				(struct value){ VALUE_FRAME_SIZE, 0, (s32)source->value };
		return true;
	case ZYDIS_MNEMONIC_XCHG:
		old = read_operand(state, target);
		write_operand(state, target, read_operand(state, source));
		write_operand(state, source, old);
		return true;
	case ZYDIS_MNEMONIC_LEA:
		slot = slot_of(state, source);
		write_operand(state, target, slot.scale ? UNKNOWN : slot.address);
		return true;
	case ZYDIS_MNEMONIC_SUB:
		if (whole_reg(target) == REG_SP && whole_reg(source) == REG_AX &&
		    state->regs[REG_AX].kind == VALUE_FRAME_SIZE) {
			state->regs[REG_SP] =
				unskew_value_add(state->regs[REG_SP], -state->regs[REG_AX].offset);
			return true;
		}
		G_GNUC_FALLTHROUGH;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_OR:
		/* Stack probes and memory barriers "or" a zero into a slot, which stays as it is. */
		if (source->type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
		    (insn->mnemonic == ZYDIS_MNEMONIC_OR && source->value))
			return false;
		if (source->value || target->type != ZYDIS_OPERAND_TYPE_MEMORY)
			write_operand(state, target,
				      unskew_value_add(read_operand(state, target),
						       sign * source->value));
		return true;
	default:
		return false;
	}
}

u32 unskew_insn_writes(const struct full_insn *insn)
{
	u32 regs = insn->flow.kind == INSN_SYSCALL ? SYSCALL_RESULTS : 0;

	for (int i = 0; i < insn->nr_operands; i++) {
		const struct operand *operand = &insn->operands[i];
		int reg = -1;

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->written)
			reg = general_reg(operand->reg);
		/* A string instruction moves its pointers, which Zydis may list as addresses only. */
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->hidden)
			reg = general_reg(operand->reg);
		if (reg >= 0)
			regs |= BIT(reg);
	}
	return regs;
}

int unskew_insn_compared_with_sp(const struct full_insn *insn)
{
	int first, second;

	if (insn->mnemonic != ZYDIS_MNEMONIC_CMP)
		return -1;
	first = whole_reg(&insn->operands[0]);
	second = whole_reg(&insn->operands[1]);
	if (first == REG_SP)
		return second;
	return second == REG_SP ? first : -1;
}

/* alloca() subtracts. Adding a register is how Python's greenlets move to another stack. */
static bool only_adjusts_sp(const struct full_insn *insn)
{
	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_AND:
		return true;
	case ZYDIS_MNEMONIC_LEA:
		return insn->operands[1].reg == ZYDIS_REGISTER_RSP;
	default:
		return false;
	}
}

static u32 kept_by_calls(const struct emulation *state)
{
	bool holds_frame = value_is_from(state->regs[REG_11], REG_SP) &&
			   !value_is_from(state->regs[REG_SP], REG_SP);

	return BIT(REG_SP) | (holds_frame ? FOLLOWED_REGS : CALLEE_SAVED_REGS) |
	       (state->regs[REG_AX].kind == VALUE_FRAME_SIZE ? BIT(REG_AX) : 0);
}

/* "mov %rsp,(%reg); mov %reg,%rsp" borrows a stack, as the kernel does for interrupts. */
static void follow_borrowed_stack(struct emulation *state, const struct full_insn *insn,
				  struct value old_sp)
{
	const struct operand *target = &insn->operands[0], *source = &insn->operands[1];
	u32 parked_in = state->parked_in;
	int from = insn->mnemonic == ZYDIS_MNEMONIC_MOV ? whole_reg(source) : -1, base;

	state->parked_in = 0;
	if (from < 0)
		return;
	base = target->type == ZYDIS_OPERAND_TYPE_MEMORY ? general_reg(target->reg) : -1;
	if (whole_reg(target) == REG_SP && (parked_in & BIT(from)))
		store(state, (struct store){ .address = state->regs[REG_SP], .content = old_sp },
		      8);
	else if (from == REG_SP && base >= 0 && !target->value)
		state->parked_in = BIT(base);
}

u32 unskew_emulation_live(const struct emulation *state)
{
	u32 live = 0;

	if (state->parked_in || state->switched || !state->memory_unknown ||
	    !value_is_from(state->regs[REG_SP], REG_SP))
		return ALL_IS_LIVE;
	for (int reg = 0; reg < NR_GENERAL_REGS; reg++)
		live |= state->regs[reg].kind ? BIT(reg) : 0;
	for (u32 i = 0; i < state->nr_stores; i++)
		live |= state->stores[i].scale ? BIT(state->stores[i].index) : 0;
	return live;
}

/* Only those of compute() move a value. Any other instruction just spoils its targets. */
bool unskew_emulation_ignores(u32 live, const struct full_insn *insn)
{
	if (live == ALL_IS_LIVE)
		return false;
	if (insn_is_call(&insn->flow))
		return !(live & ~(CALLEE_SAVED_REGS | BIT(REG_SP)));
	if (insn->flow.kind != INSN_PLAIN)
		return insn->flow.kind != INSN_SYSCALL;
	if (live & insn->targets)
		return false;
	if (insn->mnemonic == ZYDIS_MNEMONIC_MOV)
		return !is_frame_size(insn) &&
		       (!(live & insn->sources) || insn->operands[0].size != 64);
	return insn->mnemonic != ZYDIS_MNEMONIC_LEA || !(live & insn->sources);
}

void unskew_emulation_step(struct emulation *state, const struct full_insn *insn, u64 vaddr)
{
	struct value old_sp = state->regs[REG_SP];

	if (insn_is_call(&insn->flow))
		clobber(state, ~kept_by_calls(state));
	else if (insn->flow.kind == INSN_SYSCALL)
		clobber(state, SYSCALL_RESULTS);
	else if (insn->flow.kind == INSN_PLAIN && !compute(state, insn))
		for (int i = 0; i < insn->nr_operands; i++)
			if (insn->operands[i].written)
				write_operand(state, &insn->operands[i], UNKNOWN);
	if (value_is_from(state->regs[REG_SP], REG_SP)) {
		state->switched = false;
	} else if (state->regs[REG_SP].kind != VALUE_SUM ||
		   (state->memory_unknown && !value_is_on_stack(state->regs[REG_SP]))) {
		state->switched |= !only_adjusts_sp(insn);
		drop_anchor(state, anchor_at(vaddr, false));
	}
	follow_borrowed_stack(state, insn, old_sp);
}
