// SPDX-License-Identifier: GPL-2.0-or-later
#include <Zydis/Zydis.h>

#include "recorder/generated.h"
#include "recorder/kernel_code.h"
#include "recorder/orc_tables.h"

#define MAX_PIECE (16U << 10) /* a longer function is stored in pieces */
#define MARGIN 32
#define CALL_OPCODE 0xe8
#define CALL_SIZE 5
/* Code without a name is stored from the block that holds the address, and for some way on. */
#define NAMELESS_BLOCK 256U
#define NAMELESS_SIZE 1024U

enum seen {
	SEEN_ADDRESS,
	SEEN_RETURN,
	SEEN_PIECE,
	SEEN_NAMELESS,
	SEEN_TEXT,
	SEEN_PAGE,
	NR_SEEN,
};

struct kernel_code {
	const struct kernel_view *view;
	struct orc_tables *orc; /* or NULL */
	ZydisDecoder decoder;
	GArray *wanted; /* of u64: addresses whose functions are yet to be stored */
	/* Sets of addresses: those up to the end of the kernel's own text, and the far fewer others. */
	GHashTable *seen[2][NR_SEEN];
	u64 own_end;
	bool read_module;
	u8 piece[MAX_PIECE + 2 * MARGIN];
};

static bool find_function(const struct kernel_view *view, u64 address,
			  struct kernel_function *function, bool *gone)
{
	const struct kernel_function *other;

	*gone = false;
	*function = (struct kernel_function){ .end = UINT64_MAX };
	if (!view->kallsyms || unskew_kallsyms_find(view->kallsyms, address, function))
		return true;
	other = unskew_generated_find(view->generated, address, address + 1) ?:
			unskew_modules_find(view->modules, address, gone);
	if (other)
		*function = *other;
	return other;
}

bool unskew_kernel_is_nameless(const struct kernel_view *view, u64 address)
{
	struct kernel_function function;
	bool gone;

	return address >= view->kallsyms->landmarks[MARK_TEXT_END] &&
	       !find_function(view, address, &function, &gone);
}

struct kernel_code *unskew_kernel_code_new(const struct kernel_view *view)
{
	struct kernel_code *code = g_new0(struct kernel_code, 1);

	code->view = view;
	code->wanted = g_array_new(FALSE, FALSE, sizeof(u64));
	for (int i = 0; i < 2 * NR_SEEN; i++)
		code->seen[i % 2][i / 2] = g_hash_table_new(NULL, NULL);
	if (view->kallsyms) {
		code->orc = unskew_orc_tables_new(view->output, view->kcore, view->kallsyms);
		code->own_end = view->kallsyms->landmarks[MARK_TEXT_END];
	}
	ZydisDecoderInit(&code->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderEnableMode(&code->decoder, ZYDIS_DECODER_MODE_MINIMAL, true);
	return code;
}

static GHashTable *set_for(const struct kernel_code *code, enum seen kind, u64 address)
{
	return code->seen[address >= code->own_end][kind];
}

/* Returns whether @address is new. */
static bool note(struct kernel_code *code, enum seen kind, u64 address)
{
	return address >= FIRST_CODE_ADDRESS &&
	       g_hash_table_add(set_for(code, kind, address), GSIZE_TO_POINTER(address));
}

static void want(struct kernel_code *code, u64 address)
{
	if (note(code, SEEN_ADDRESS, address))
		g_array_append_val(code->wanted, address);
}

static bool ends_flow(ZydisMnemonic mnemonic)
{
	return mnemonic == ZYDIS_MNEMONIC_JMP || mnemonic == ZYDIS_MNEMONIC_RET ||
	       mnemonic == ZYDIS_MNEMONIC_INT3 || mnemonic == ZYDIS_MNEMONIC_IRETQ;
}

/*
 * Asks for the code that [@start, @end) jumps to, such as cold parts and tail calls. Returns
 * whether it runs on past its end.
 */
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

static u64 page_of(u64 address)
{
	return address - address % CAPTURE_PAGE_SIZE;
}

static void store_bytes(struct kernel_code *code, u64 address, const u8 *bytes, u32 size)
{
	struct record record = { RECORD_CODE, KERNEL_PID, 0, NO_CPU,
				 .code = { address, bytes, size } };

	for (u64 page = page_of(address); page < address + size; page += CAPTURE_PAGE_SIZE)
		note(code, SEEN_PAGE, page);
	if (size)
		unskew_output_add(code->view->output, &record);
}

/* Stores what is known of [@from, @to), which is narrowed to the memory around @inside. */
static size_t store_range(struct kernel_code *code, u64 inside, u64 *from, u64 to, u8 *bytes)
{
	size_t size = 0;

	if (unskew_kcore_narrow(code->view->kcore, inside, from, &to))
		size = unskew_changes_read(code->view->changes, *from, bytes, to - *from);
	store_bytes(code, *from, bytes, size);
	return size;
}

void unskew_kernel_code_store_text(struct kernel_code *code, u64 start, u64 end)
{
	if (!note(code, SEEN_TEXT, start))
		return;
	for (u64 at = start; at < end; at += MAX_PIECE) {
		u64 from = at;

		store_range(code, at, &from, MIN(end, at + MAX_PIECE), code->piece);
	}
}

static void store_piece(struct kernel_code *code, u64 address)
{
	struct kernel_function function;
	u8 *bytes = code->piece;
	u64 start, end, from, margin;
	size_t size;
	bool gone;

	if (!find_function(code->view, address, &function, &gone) || gone)
		return;
	start = function.start + (address - function.start) / MAX_PIECE * MAX_PIECE;
	end = start + MIN(function.end - start, MAX_PIECE);
	if (!note(code, SEEN_PIECE, start))
		return;
	/* The code that started the kernel has been freed. Its frames live on, and so does its ORC. */
	if (code->own_end && !function.module && start >= code->own_end) {
		if (code->orc)
			unskew_orc_tables_store(code->orc, start, end, NULL);
		return;
	}
	/* Only in the kernel's own text do the neighbours stay the same. */
	margin = function.module ? 0 : MARGIN;
	from = start - margin;
	size = store_range(code, address, &from, end + margin, bytes);
	code->read_module |= !!function.module;
	if (code->orc && !g_strcmp0(function.module, FTRACE_OWNER))
		unskew_orc_tables_store_trampoline(code->orc, start, bytes, size);
	else if (code->orc && !(function.module && owner_is_generator(function.module)))
		unskew_orc_tables_store(code->orc, start, end, function.module);
	if (!code->own_end || from > start || from + size <= start)
		return;
	/* Entry code runs from label to label. A module's last function has no known end. */
	if (want_targets(code, bytes + (start - from), start, MIN(end, from + size)) &&
	    !function.module)
		want(code, end);
	if (start > function.start)
		want(code, function.start);
}

/*
 * Stores the code around @address if that has no name. No record tells when such code changes, so
 * it may have been replaced since the sample, and gives a decoder no more than a guess.
 */
static void store_if_nameless(struct kernel_code *code, u64 address)
{
	u64 block = address - address % NAMELESS_BLOCK, from = address, to = address;
	u8 bytes[NAMELESS_BLOCK + NAMELESS_SIZE];

	if (!code->own_end || !unskew_kernel_is_nameless(code->view, address) ||
	    address > UINT64_MAX - sizeof(bytes) || !note(code, SEEN_NAMELESS, block))
		return;
	while (from > block - CODE_LINE_SIZE && unskew_kernel_is_nameless(code->view, from - 1))
		from = (from - 1) & -(u64)CODE_LINE_SIZE;
	while (to < block + NAMELESS_SIZE && unskew_kernel_is_nameless(code->view, to))
		to = (to | (CODE_LINE_SIZE - 1)) + 1;
	store_range(code, address, &from, to, bytes);
}

static void want_call_site(struct kernel_code *code, u64 return_address)
{
	u8 call[CALL_SIZE];
	s32 displacement;

	if (!note(code, SEEN_RETURN, return_address))
		return;
	/* A call that does not return can be the last thing in its function. */
	want(code, return_address - 1);
	want(code, return_address);
	if (unskew_changes_read(code->view->changes, return_address - CALL_SIZE, call, CALL_SIZE) <
		    CALL_SIZE ||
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

bool unskew_kernel_code_store_for(struct kernel_code *code, const struct sample *sample)
{
	code->read_module = false;
	store_if_nameless(code, sample->ip);
	store_if_nameless(code, sample->pmi.value[REG_IP]);
	for (u32 i = 0; i < sample->chains[CHAIN_KERNEL_PMI].nr; i++)
		store_if_nameless(code, sample->chains[CHAIN_KERNEL_PMI].links[i].ip);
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
	return code->read_module;
}

static bool is_stored_near(const struct kernel_code *code, u64 address)
{
	return g_hash_table_contains(set_for(code, SEEN_PAGE, page_of(address)),
				     GSIZE_TO_POINTER(page_of(address)));
}

void unskew_kernel_code_patch(struct kernel_code *code, u64 address, const u8 *bytes, u32 size)
{
	u64 end = address + size;

	if (!size || (!is_stored_near(code, address) && !is_stored_near(code, end - 1)))
		return;
	store_bytes(code, address, bytes, size);
	want_targets(code, bytes, address, end);
	g_hash_table_remove(set_for(code, SEEN_RETURN, end), GSIZE_TO_POINTER(end));
}

static gboolean is_within(void *address, G_GNUC_UNUSED void *value, void *bounds)
{
	return GPOINTER_TO_SIZE(address) >= ((u64 *)bounds)[0] &&
	       GPOINTER_TO_SIZE(address) <= ((u64 *)bounds)[1];
}

void unskew_kernel_code_forget(struct kernel_code *code, u64 start, u64 end)
{
	u64 bounds[] = { start, end };

	for (int others = start >= code->own_end; others < 2; others++)
		for (int kind = 0; kind < SEEN_PAGE; kind++)
			g_hash_table_foreach_remove(code->seen[others][kind], is_within, bounds);
	if (code->orc)
		unskew_orc_tables_forget_modules(code->orc);
}

void unskew_kernel_code_forget_nameless(struct kernel_code *code)
{
	g_hash_table_remove_all(code->seen[true][SEEN_NAMELESS]);
}

void unskew_kernel_code_free(struct kernel_code *code)
{
	unskew_orc_tables_free(code->orc);
	g_array_unref(code->wanted);
	for (int i = 0; i < 2 * NR_SEEN; i++)
		g_hash_table_unref(code->seen[i % 2][i / 2]);
	g_free(code);
}
