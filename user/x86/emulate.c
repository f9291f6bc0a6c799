// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/rule.h"
#include "x86/emulate.h"

#define UNKNOWN ((struct value){ VALUE_UNKNOWN, 0, 0 })
#define MAX_OFFSET (1 << 30) /* so that the difference of two fits an s32 */
#define SYSCALL_RESULTS (BIT(REG_AX) | BIT(REG_CX) | BIT(REG_11))

void unskew_emulation_start(struct emulation *state)
{
	for (u8 reg = 0; reg < NR_GENERAL_REGS; reg++)
		state->regs[reg] = (struct value){ VALUE_SUM, reg, 0 };
	state->nr_stores = 0;
	state->memory_unknown = false;
}

struct value unskew_value_add(struct value value, s64 amount)
{
	amount += value.offset;
	if (value.kind != VALUE_SUM || ABS(amount) >= MAX_OFFSET)
		return UNKNOWN;
	return (struct value){ VALUE_SUM, value.base, (s32)amount };
}

struct value unskew_emulation_load(const struct emulation *state, struct value address)
{
	if (address.kind != VALUE_SUM || state->memory_unknown)
		return UNKNOWN;
	for (u32 i = 0; i < state->nr_stores; i++)
		if (value_equal(state->stores[i].address, address))
			return state->stores[i].content;
	address.kind = VALUE_LOADED;
	return address;
}

static void store(struct emulation *state, struct value address, struct value content, bool vital)
{
	u32 i = 0;

	if (address.kind != VALUE_SUM)
		return;
	while (i < state->nr_stores && !value_equal(state->stores[i].address, address))
		i++;
	/* Other data is not worth a place: no epilogue reads it back into a saved register. */
	if (i == state->nr_stores && !vital)
		return;
	if (i == MAX_STORES) {
		state->memory_unknown = true;
		return;
	}
	state->nr_stores = MAX(state->nr_stores, i + 1);
	state->stores[i].address = address;
	state->stores[i].content = content;
}

/* The general register that @name is, or is a part of; -1 for any other. */
static int general_reg(ZydisRegister name)
{
	static const u8 by_encoding[NR_GENERAL_REGS] = {
		REG_AX, REG_CX, REG_DX, REG_BX, REG_SP, REG_BP, REG_SI, REG_DI,
		REG_8,	REG_9,	REG_10, REG_11, REG_12, REG_13, REG_14, REG_15,
	};
	ZydisRegister whole = name;

	if (name < ZYDIS_REGISTER_AL || name > ZYDIS_REGISTER_R15)
		return -1;
	if (name < ZYDIS_REGISTER_RAX)
		whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
	return whole >= ZYDIS_REGISTER_RAX ? by_encoding[whole - ZYDIS_REGISTER_RAX] : -1;
}

static struct value address_of(const struct emulation *state, const ZydisDecodedOperand *operand)
{
	int base = general_reg(operand->mem.base);

	if (base < 0 || operand->mem.index != ZYDIS_REGISTER_NONE ||
	    operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
		return UNKNOWN;
	return unskew_value_add(state->regs[base], operand->mem.disp.value);
}

static struct value read_operand(const struct emulation *state, const ZydisDecodedOperand *operand)
{
	int reg = operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? general_reg(operand->reg.value) :
								 -1;

	if (operand->size != 64)
		return UNKNOWN;
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return unskew_emulation_load(state, address_of(state, operand));
	return reg < 0 ? UNKNOWN : state->regs[reg];
}

static bool is_saved_register(struct value value)
{
	return value.kind == VALUE_SUM && !value.offset && (BIT(value.base) & CALLEE_SAVED_REGS);
}

static void write_operand(struct emulation *state, const ZydisDecodedOperand *operand,
			  struct value value)
{
	if (operand->size != 64)
		value = UNKNOWN;
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		struct value address = address_of(state, operand);
		bool on_top = value_equal(address, state->regs[REG_SP]);

		if (address.base == REG_SP || on_top)
			store(state, address, value, on_top || is_saved_register(value));
	} else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		int reg = general_reg(operand->reg.value);

		if (reg >= 0)
			state->regs[reg] = value;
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
	store(state, state->regs[REG_SP], value, true);
}

static void clobber(struct emulation *state, u32 regs)
{
	for (int reg = 0; reg < NR_GENERAL_REGS; reg++)
		if (regs & BIT(reg))
			state->regs[reg] = UNKNOWN;
}

/* Returns false for an instruction whose results are of no interest. */
static bool compute(struct emulation *state, const struct full_insn *insn)
{
	const ZydisDecodedOperand *target = &insn->operands[0], *source = &insn->operands[1];
	s64 sign = insn->details.mnemonic == ZYDIS_MNEMONIC_SUB ? -1 : 1;

	switch (insn->details.mnemonic) {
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
		state->regs[REG_BP] = pop(state);
		return true;
	case ZYDIS_MNEMONIC_MOV:
		write_operand(state, target, read_operand(state, source));
		return true;
	case ZYDIS_MNEMONIC_LEA:
		write_operand(state, target, address_of(state, source));
		return true;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		if (source->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return false;
		write_operand(state, target,
			      unskew_value_add(read_operand(state, target),
					       sign * source->imm.value.s));
		return true;
	default:
		return false;
	}
}

u32 unskew_insn_writes(const struct full_insn *insn)
{
	u32 regs = insn->flow.kind == INSN_SYSCALL ? SYSCALL_RESULTS : 0;

	for (int i = 0; i < insn->details.operand_count; i++) {
		const ZydisDecodedOperand *operand = &insn->operands[i];
		int reg = -1;

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			reg = general_reg(operand->reg.value);
		/* A string instruction moves its pointers, which Zydis may list as addresses only. */
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
			reg = general_reg(operand->mem.base);
		if (reg >= 0)
			regs |= BIT(reg);
	}
	return regs;
}

void unskew_emulation_step(struct emulation *state, const struct full_insn *insn)
{
	if (insn_is_call(&insn->flow))
		clobber(state, ~(u32)(CALLEE_SAVED_REGS | BIT(REG_SP)));
	else if (insn->flow.kind == INSN_SYSCALL)
		clobber(state, SYSCALL_RESULTS);
	else if (insn->flow.kind == INSN_PLAIN && !compute(state, insn))
		for (int i = 0; i < insn->details.operand_count; i++)
			if (insn->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
				write_operand(state, &insn->operands[i], UNKNOWN);
}
