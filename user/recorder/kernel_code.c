// SPDX-License-Identifier: GPL-2.0-or-later
#include <Zydis/Zydis.h>

#include "recorder/kernel_code.h"
#include "recorder/orc_tables.h"

#define MAX_PIECE (16U << 10) /* a longer function is stored in pieces */
#define MARGIN 32
#define CALL_OPCODE 0xe8
#define CALL_SIZE 5

struct kernel_code {
	struct output *output;
	struct kallsyms *kallsyms;
	struct kcore *kcore;
	struct orc_tables *orc; /* or NULL */
	ZydisDecoder decoder;
	GArray *wanted; /* of u64: addresses whose functions are yet to be stored */
	/* Sets of addresses: those seen, those seen as return addresses, and the pieces stored. */
	GHashTable *addresses;
	GHashTable *returns;
	GHashTable *pieces;
};

struct kernel_code *unskew_kernel_code_new(struct output *output, struct kallsyms *kallsyms)
{
	struct kcore *kcore = unskew_kcore_open();
	struct kernel_code *code;

	if (!kcore) {
		unskew_output_warn(
			output,
			"cannot read " KCORE_PATH
			", so kernel stacks cannot be checked against the code; run as root, on a kernel with CONFIG_PROC_KCORE");
		return NULL;
	}
	code = g_new(struct kernel_code, 1);
	*code = (struct kernel_code){
		.output = output,
		.kallsyms = kallsyms,
		.kcore = kcore,
		.orc = kallsyms ? unskew_orc_tables_new(output, kcore, kallsyms) : NULL,
		.wanted = g_array_new(FALSE, FALSE, sizeof(u64)),
		.addresses = g_hash_table_new(NULL, NULL),
		.returns = g_hash_table_new(NULL, NULL),
		.pieces = g_hash_table_new(NULL, NULL),
	};
	ZydisDecoderInit(&code->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderEnableMode(&code->decoder, ZYDIS_DECODER_MODE_MINIMAL, true);
	return code;
}

/* Returns whether @address is new to @set. */
static bool note(GHashTable *set, u64 address)
{
	return address >= FIRST_CODE_ADDRESS && g_hash_table_add(set, GSIZE_TO_POINTER(address));
}

static void want(struct kernel_code *code, u64 address)
{
	if (note(code->addresses, address))
		g_array_append_val(code->wanted, address);
}

static bool ends_flow(ZydisMnemonic mnemonic)
{
	return mnemonic == ZYDIS_MNEMONIC_JMP || mnemonic == ZYDIS_MNEMONIC_RET ||
	       mnemonic == ZYDIS_MNEMONIC_INT3 || mnemonic == ZYDIS_MNEMONIC_IRETQ;
}

/* Cold parts and tail calls are jumped to. Returns whether the code runs on past its @end. */
static bool want_targets(struct kernel_code *code, const u8 *bytes, u64 start, u64 end)
{
	ZydisDecodedInstruction insn;
	bool runs_on = true;

	for (u64 at = start; at < end; at += insn.length) {
		u64 target;

		if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(
			    &code->decoder, NULL, bytes + (at - start), end - at, &insn))) {
			insn.length = 1;
			continue;
		}
		target = at + insn.length + insn.raw.imm[0].value.s;
		if (insn.raw.imm[0].is_relative && insn.mnemonic != ZYDIS_MNEMONIC_CALL &&
		    (target < start || target >= end))
			want(code, target);
		if (insn.mnemonic != ZYDIS_MNEMONIC_NOP)
			runs_on = !ends_flow(insn.mnemonic);
	}
	return runs_on;
}

static void store_piece(struct kernel_code *code, u64 address)
{
	struct record record = { .type = RECORD_CODE, .pid = KERNEL_PID, .cpu = NO_CPU };
	struct kernel_function function = { .end = UINT64_MAX };
	u8 bytes[MAX_PIECE + 2 * MARGIN];
	u64 start, end, from, to;

	if (code->kallsyms && !unskew_kallsyms_find(code->kallsyms, address, &function))
		return;
	start = function.start + (address - function.start) / MAX_PIECE * MAX_PIECE;
	end = start + MIN(function.end - start, MAX_PIECE);
	from = start - MARGIN;
	to = end + MARGIN;
	if (!note(code->pieces, start) || !unskew_kcore_narrow(code->kcore, address, &from, &to) ||
	    !unskew_kcore_read(code->kcore, from, bytes, to - from))
		return;
	record.code = (struct code_record){ from, bytes, to - from };
	unskew_output_add(code->output, &record);
	if (code->orc)
		unskew_orc_tables_store(code->orc, &function, start, end);
	if (!code->kallsyms || from > start)
		return;
	/* Entry code runs from label to label. A module's last function has no known end. */
	if (want_targets(code, bytes + (start - from), start, MIN(end, to)) && !function.module)
		want(code, end);
	if (start > function.start)
		want(code, function.start);
}

static void want_call_site(struct kernel_code *code, u64 return_address)
{
	u8 call[CALL_SIZE];
	s32 displacement;

	if (!note(code->returns, return_address))
		return;
	/* A call that does not return can be the last thing in its function. */
	want(code, return_address - 1);
	want(code, return_address);
	if (!unskew_kcore_read(code->kcore, return_address - CALL_SIZE, call, CALL_SIZE) ||
	    call[0] != CALL_OPCODE)
		return;
	memcpy(&displacement, call + 1, sizeof(displacement));
	want(code, return_address + displacement);
}

/* An unwinder that goes on where the kernel's has stopped may take any of these for a caller. */
static void want_words(struct kernel_code *code, const struct stack_copy *copy)
{
	for (u64 at = -copy->base % sizeof(u64); at + sizeof(u64) <= copy->size; at += sizeof(u64))
		want_call_site(code, load_u64(copy->data + at));
}

void unskew_kernel_code_store_for(struct kernel_code *code, const struct sample *sample)
{
	want(code, sample->ip);
	/* After a sampled return the IP is a return address, and entry code keeps one in SI. */
	for (int reg = 0; reg <= REG_IP; reg++) {
		want_call_site(code, sample->pebs.value[reg]);
		want_call_site(code, sample->pmi.value[reg]);
	}
	want_words(code, &sample->kernel_stack);
	for (u32 i = 0; i < MAX_OUTER_STACKS; i++)
		want_words(code, &sample->outer_stacks[i]);
	for (u32 i = 0; i < sample->hooks.nr; i++)
		want_call_site(code, sample->hooks.list[i].address);
	for (int kind = CHAIN_KERNEL_FP; kind < NR_CHAINS; kind++) {
		for (u32 i = 0; i < sample->chains[kind].nr; i++)
			want_call_site(code, sample->chains[kind].links[i].ip);
	}
	for (u32 i = 0; i < sample->lbr.nr; i++) {
		want(code, sample->lbr.branches[i].from);
		want_call_site(code, sample->lbr.branches[i].to);
	}
	for (guint i = 0; i < code->wanted->len; i++)
		store_piece(code, g_array_index(code->wanted, u64, i));
	code->wanted->len = 0;
}

void unskew_kernel_code_free(struct kernel_code *code)
{
	if (!code)
		return;
	unskew_orc_tables_free(code->orc);
	unskew_kcore_close(code->kcore);
	g_array_unref(code->wanted);
	g_hash_table_unref(code->addresses);
	g_hash_table_unref(code->returns);
	g_hash_table_unref(code->pieces);
	g_free(code);
}
