// SPDX-License-Identifier: GPL-2.0-only
/* An instruction that is recalled by its first bytes is the one that decoding it gives. */
#include <dlfcn.h>
#include <stdio.h>

#include "image/locate.h"
#include "image/named.h"
#include "x86/insn.h"

#include <kselftest_harness.h>

static bool has_same_numbers(const struct full_insn *insn, const u8 *code, size_t size)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction details;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderDecodeFull(&decoder, code, size, &details, operands);
	for (int i = 0; i < details.operand_count; i++) {
		s64 number = operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY ?
				     operands[i].mem.disp.value :
				     operands[i].imm.value.s;

		if ((operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY ||
		     operands[i].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) &&
		    insn->operands[i].value != CLAMP(number, INT32_MIN, INT32_MAX))
			return false;
	}
	return insn->mnemonic == details.mnemonic;
}

/* At every byte, so that the odd forms which no compiler writes are among them. */
TEST(it_is_the_same_at_each_byte_of_libc)
{
	const struct search_paths paths = {};
	struct locator *locator = unskew_locator_new(&paths);
	struct binary *binary;
	u64 decoded = 0;
	Dl_info libc;

	ASSERT_TRUE(dladdr(stdout, &libc));
	binary = unskew_named_open(libc.dli_fname, locator, NULL);
	ASSERT_TRUE(binary);
	for (u64 at = binary->text.vaddr; at < binary->text.vaddr + binary->text.size; at++) {
		struct insn fresh = unskew_insn_at(binary, at);
		u8 code[ZYDIS_MAX_INSTRUCTION_LENGTH];
		struct full_insn insn;

		if (!unskew_insn_decode_full(binary, at, &insn))
			continue;
		decoded++;
		ASSERT_EQ(fresh.length, insn.flow.length);
		ASSERT_EQ(fresh.kind, insn.flow.kind);
		ASSERT_EQ(fresh.operand, insn.flow.operand);
		ASSERT_TRUE(has_same_numbers(&insn, code,
					     unskew_binary_read(binary, at, code, sizeof(code))));
	}
	EXPECT_GT(decoded, 100000);
	unskew_binary_free(binary);
	unskew_locator_free(locator);
}

TEST_HARNESS_MAIN
