// SPDX-License-Identifier: GPL-2.0-only
/*
 * The short cuts through the code change nothing. They are tried at every byte of libc, so that the
 * odd forms which no compiler writes are among the instructions.
 */
#include <dlfcn.h>
#include <stdio.h>

#include "image/locate.h"
#include "image/named.h"
#include "x86/emulate.h"

#include <kselftest_harness.h>

FIXTURE(libc)
{
	struct search_paths paths;
	struct locator *locator;
	struct binary *binary;
	u64 start, end;
};

FIXTURE_SETUP(libc)
{
	Dl_info found;

	self->locator = unskew_locator_new(&self->paths);
	ASSERT_TRUE(dladdr(stdout, &found));
	self->binary = unskew_named_open(found.dli_fname, self->locator, NULL);
	ASSERT_TRUE(self->binary);
	self->start = self->binary->text.vaddr;
	self->end = self->start + self->binary->text.size;
}

FIXTURE_TEARDOWN(libc)
{
	unskew_binary_free(self->binary);
	unskew_locator_free(self->locator);
}

static bool is_same_operand(const struct operand *ours, const ZydisDecodedOperand *theirs)
{
	if (ours->type != theirs->type || ours->size != theirs->size)
		return false;
	if (theirs->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return ours->reg == theirs->mem.base && ours->index == theirs->mem.index &&
		       ours->value == CLAMP(theirs->mem.disp.value, INT32_MIN, INT32_MAX);
	if (theirs->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return ours->value == CLAMP(theirs->imm.value.s, INT32_MIN, INT32_MAX);
	return theirs->type != ZYDIS_OPERAND_TYPE_REGISTER || ours->reg == theirs->reg.value;
}

TEST_F(libc, a_recalled_instruction_is_the_one_that_zydis_decodes)
{
	u64 decoded = 0, branches = 0;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	for (u64 at = self->start; at < self->end; at++) {
		struct insn flow = unskew_insn_at(self->binary, at);
		ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
		u8 code[ZYDIS_MAX_INSTRUCTION_LENGTH];
		size_t size = unskew_binary_read(self->binary, at, code, sizeof(code));
		ZydisDecodedInstruction details;
		bool valid = ZYAN_SUCCESS(
			ZydisDecoderDecodeFull(&decoder, code, size, &details, operands));
		struct full_insn insn;
		ZyanU64 target;

		ASSERT_EQ(valid, unskew_insn_decode_full(self->binary, at, &insn));
		ASSERT_EQ(valid ? details.length : 0, flow.length);
		if (!valid)
			continue;
		decoded++;
		ASSERT_EQ(flow.kind, insn.flow.kind);
		ASSERT_EQ(flow.operand, insn.flow.operand);
		ASSERT_EQ(details.mnemonic, insn.mnemonic);
		ASSERT_EQ(details.operand_count, insn.nr_operands);
		for (int i = 0; i < insn.nr_operands; i++)
			ASSERT_TRUE(is_same_operand(&insn.operands[i], &operands[i]));
		if (flow.kind != INSN_CALL && flow.kind != INSN_JUMP && flow.kind != INSN_BRANCH)
			continue;
		branches++;
		ASSERT_TRUE(ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(
			&details, &operands[details.operand_count_visible - 1], at, &target)));
		ASSERT_EQ(target, flow.operand);
	}
	EXPECT_GT(decoded, 100000);
	EXPECT_GT(branches, 10000);
}

/* The state is what the bytes before have made of an entry's, so that it has all kinds of values. */
TEST_F(libc, an_instruction_that_is_passed_over_leaves_the_state_as_it_is)
{
	u64 ignored = 0, changing = 0;
	struct emulation state;

	for (u64 at = self->start; at < self->end; at++) {
		struct emulation before;
		struct full_insn insn;
		bool same;

		if (!((at - self->start) % 64))
			unskew_emulation_enter(&state, 0);
		if (!unskew_insn_decode_full(self->binary, at, &insn))
			continue;
		before = state;
		unskew_emulation_step(&state, &insn, at);
		same = !memcmp(&before, &state, emulation_size(&before));
		changing += !same;
		if (!unskew_emulation_ignores(unskew_emulation_live(&before), &insn))
			continue;
		ignored++;
		ASSERT_TRUE(same);
	}
	EXPECT_GT(ignored, 100000);
	EXPECT_GT(changing, 10000);
}

TEST_HARNESS_MAIN
