// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/entry_frame.h"
#include "unwind/memory.h"

#define KERNEL_CS 0x10
#define KERNEL_SS 0x18
#define USER_PRIVILEGE 3
#define FLAGS_ALWAYS_SET 0x2
#define FLAGS_DEFINED 0x3f7fd7

enum {
	IRET_IP,
	IRET_CS,
	IRET_FLAGS,
	IRET_SP,
	IRET_SS,
	NR_IRET_WORDS
};

/* In the order of struct pt_regs. */
static const u8 saved_regs[] = { REG_15, REG_14, REG_13, REG_12, REG_BP, REG_BX, REG_11, REG_10,
				 REG_9,	 REG_8,	 REG_AX, REG_CX, REG_DX, REG_SI, REG_DI };
/* While the entry code saves the others, it uses these and their slots for its own ends. */
#define BORROWED_REGS (BIT(REG_AX) | BIT(REG_CX) | BIT(REG_DX) | BIT(REG_SI) | BIT(REG_DI))

/* FRED keeps more in the upper bits of both selectors. */
static enum entry_frame classify(const u64 *words)
{
	u16 cs = words[IRET_CS], ss = words[IRET_SS];

	if ((words[IRET_FLAGS] & ~(u64)FLAGS_DEFINED) || !(words[IRET_FLAGS] & FLAGS_ALWAYS_SET))
		return FRAME_NONE;
	if (cs == KERNEL_CS && (!ss || ss == KERNEL_SS))
		return words[IRET_IP] >= FIRST_CODE_ADDRESS ? FRAME_OF_KERNEL : FRAME_NONE;
	return (cs & ss & USER_PRIVILEGE) == USER_PRIVILEGE ? FRAME_OF_USER : FRAME_NONE;
}

static void read_saved(const struct stack_copy *copy, u64 start, u64 lowest, struct regs *regs)
{
	for (size_t i = 0; i < ARRAY_SIZE(saved_regs); i++) {
		u64 slot = start + 8 * i, value;

		if (slot < lowest)
			continue;
		if (stack_copy_read(copy, slot, &value))
			regs_forget(regs, saved_regs[i]);
		else
			regs_set(regs, saved_regs[i], value);
	}
	if (start < lowest)
		regs->valid &= ~BORROWED_REGS;
}

enum entry_frame unskew_entry_frame_read(const struct evidence *evidence, u64 address, u64 lowest,
					 const struct regs *live, struct answer *answer)
{
	const struct stack_copy *copy = &evidence->sample->kernel_stack;
	u64 words[NR_IRET_WORDS];

	for (u64 i = 0; i < NR_IRET_WORDS; i++)
		if (stack_copy_read(copy, address + 8 * i, &words[i]))
			return FRAME_UNREADABLE;
	answer->regs = *live;
	read_saved(copy, address - SAVED_REGS_SIZE, lowest, &answer->regs);
	regs_set(&answer->regs, REG_SP, words[IRET_SP]);
	answer_set_caller(answer, evidence->space, words[IRET_IP], true);
	return classify(words);
}
