// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/unwind_table.h"
#include "image/v8.h"
#include "x86/frame_rule.h"
#include "x86/frames.h"
#include "x86/jit_rule.h"
#include "x86/libc_stubs.h"
#include "x86/runtime.h"
#include "x86/strays.h"
#include "x86/to_return.h"

#define DIRECT_CALL_LENGTH 5
#define GOT_CALL_LENGTH 6
#define MAX_CALL_LENGTH 8

static void *site_key(u64 vaddr, bool is_return)
{
	return GSIZE_TO_POINTER(vaddr * 2 + is_return);
}

static void clear_site(void *site)
{
	g_free(((struct site *)site)->block);
}

struct site *unskew_site_find(const struct binary *binary, u64 vaddr, bool is_return)
{
	return binary->sites ? g_hash_table_lookup(binary->sites, site_key(vaddr, is_return)) :
			       NULL;
}

static bool ends_with(struct binary *binary, u64 end, u8 length, enum insn_kind kind,
		      struct insn *insn)
{
	*insn = unskew_insn_at(binary, end - length);
	return insn->kind == kind && insn->length == length;
}

/* Read backwards, the bytes can be several calls at once: the likeliest reading wins. */
static struct insn call_before(struct binary *binary, u64 vaddr)
{
	struct insn direct, other;
	u8 byte;

	if (!ends_with(binary, vaddr, DIRECT_CALL_LENGTH, INSN_CALL, &direct))
		direct.kind = INSN_UNKNOWN;
	else if (unskew_function_starting_at(binary, direct.operand))
		return direct;
	if (ends_with(binary, vaddr, GOT_CALL_LENGTH, INSN_INDIRECT_CALL, &other))
		return other;
	for (u8 length = 2; length <= MAX_CALL_LENGTH; length++)
		if (ends_with(binary, vaddr, length, INSN_INDIRECT_CALL, &other))
			return other;
	if (direct.kind == INSN_CALL &&
	    (binary->kind != BINARY_FILE || unskew_binary_read(binary, direct.operand, &byte, 1)))
		return direct;
	return (struct insn){ .kind = INSN_UNKNOWN };
}

static struct insn read_insn(struct binary *binary, u64 vaddr, bool is_return)
{
	return is_return ? call_before(binary, vaddr) : unskew_insn_at(binary, vaddr);
}

void unskew_site_init(struct site *site, struct binary *binary, u64 vaddr, bool is_return)
{
	*site = (struct site){ .binary = binary, .vaddr = vaddr, .is_return = is_return };
	site->insn = read_insn(binary, vaddr, is_return);
	site->function = unskew_function_at(binary, site_place(site));
	site->role = unskew_runtime_role(site);
	site->cfi = site->role == RUNTIME_PLANTED ? unskew_root_rule(binary) :
						    unskew_restorer_rule(binary, vaddr);
	site->rule = site->cfi;
	site->examined = site->cfi;
	site->is_trampoline = site->cfi;
	if (site->is_trampoline)
		site->function = unskew_function_at(binary, vaddr);
}

struct site *unskew_site_get(struct binary *binary, u64 vaddr, bool is_return)
{
	struct site *site = unskew_site_find(binary, vaddr, is_return);
	static u32 count;

	if (site)
		return site;
	unskew_strays_divide(binary);
	if (!binary->sites)
		binary->sites = unskew_binary_own(
			binary, g_hash_table_new_full(NULL, NULL, NULL, clear_site),
			g_hash_table_unref);
	site = unskew_arena_alloc(&binary->arena, sizeof(*site));
	unskew_site_init(site, binary, vaddr, is_return);
	site->number = ++count;
	g_hash_table_insert(binary->sites, site_key(vaddr, is_return), site);
	return site;
}

static void forget_function(struct function *function)
{
	g_clear_pointer(&function->frames, g_free);
	g_clear_pointer(&function->exits, g_array_unref);
	g_clear_pointer(&function->calls, g_array_unref);
}

/* Those whose instruction, or whose call, is in [@start, @end). */
static GPtrArray *sites_in(const struct binary *binary, u64 start, u64 end)
{
	GPtrArray *found = g_ptr_array_new();
	GHashTableIter each;
	struct site *site;

	if (!binary->sites || end <= start)
		return found;
	if (end - start < g_hash_table_size(binary->sites)) {
		for (u64 i = 0; i < 2 * (end - start); i++) {
			site = unskew_site_find(binary, start + i / 2 + i % 2, i % 2);
			if (site)
				g_ptr_array_add(found, site);
		}
		return found;
	}
	g_hash_table_iter_init(&each, binary->sites);
	while (g_hash_table_iter_next(&each, NULL, (void **)&site))
		if (site->vaddr - site->is_return - start < end - start)
			g_ptr_array_add(found, site);
	return found;
}

void unskew_sites_reread(struct binary *binary, u64 start, u32 size, bool replaced)
{
	struct function *function = unskew_function_at(binary, start) ?:
					    unskew_function_after(binary, start);
	g_autoptr(GPtrArray) sites = NULL;
	u64 from = start, to = start + size;

	binary->code_version++;
	for (; function && function->start < start + size;
	     function = unskew_function_after(binary, function->start)) {
		forget_function(function);
		/* Each rule of a function may rest on any of its instructions. */
		from = replaced ? MIN(from, function->start) : from;
		to = replaced ? MAX(to, function->end) : to;
	}
	sites = sites_in(binary, from, to);
	for (guint i = 0; i < sites->len; i++) {
		struct site *site = sites->pdata[i];
		u32 number = site->number;

		if (!replaced && site->insn.kind != INSN_UNKNOWN)
			continue;
		g_free(site->block);
		unskew_site_init(site, binary, site->vaddr, site->is_return);
		site->number = number;
	}
}

bool unskew_sites_retire(struct binary *binary, u64 start, u64 end, struct binary *heir)
{
	g_autoptr(GPtrArray) sites = sites_in(binary, start, end);

	binary->code_version += !!binary->code_version;
	if (sites->len && !binary->former_sites)
		binary->former_sites = unskew_binary_own(
			binary, g_ptr_array_new_with_free_func(clear_site), g_ptr_array_unref);
	for (guint i = 0; i < sites->len; i++) {
		struct site *site = sites->pdata[i];

		g_hash_table_steal(binary->sites, site_key(site->vaddr, site->is_return));
		g_ptr_array_add(binary->former_sites, site);
		site->binary = heir ?: binary;
	}
	return sites->len;
}

u32 unskew_site_writes(struct site *site)
{
	struct full_insn insn;

	if (!site->writes)
		site->writes = BIT(REG_IP) |
			       (unskew_insn_decode_full(site->binary, site->vaddr, &insn) ?
					unskew_insn_writes(&insn) :
					GENERAL_REGS);
	return site->writes & GENERAL_REGS;
}

const struct rule *unskew_site_table_rule(struct site *site)
{
	if (site->examined)
		return site->rule;
	site->cfi = site->cfi ?: unskew_cfi_rule(site->binary, site_place(site));
	return site->cfi;
}

static bool only_borrows(const struct site *site)
{
	return site->role == RUNTIME_BORROWS || site->role == RUNTIME_HOSTS ||
	       site->role == RUNTIME_BORROWS_OR_RAISES;
}

/* Returns false if the function's entry does not lead here, or leads to no rule. */
static bool examine_from_entry(struct site *site)
{
	struct emulation state;

	if (!site->function ||
	    !unskew_frame_at(site->function, site->vaddr, site->is_return, &state, &site->switches))
		return false;
	site->switches &= !only_borrows(site);
	site->loaded_sp = state.switched;
	site->code = site->switches && state.switched ? NULL :
							unskew_frame_rule(site->binary, &state);
	/* A function that has parked its SP in its own frame is only fetching it back. */
	site->switched = state.switched && !site->code &&
			 (state.sp_escaped || !unskew_emulation_parked_sp(&state));
	site->keeps_stack = state.sp_escaped;
	for (int reg = 0; reg < NR_GENERAL_REGS; reg++)
		site->keeps_stack |= value_is_from(state.regs[reg], REG_SP);
	if (site->code && site->cfi) {
		site->disputed = unskew_frame_disputes(&state, site->cfi);
		if ((site->disputed & FRAME_REGS) && site->cfi->cfa.base != BASE_EXPRESSION &&
		    site->code->cfa.base != BASE_EXPRESSION)
			site->rule = site->code;
	}
	return site->code;
}

static bool same_place(const struct location *a, const struct location *b)
{
	return a && b ? !memcmp(a, b, sizeof(*a)) : a == b;
}

static void examine_to_return(struct site *site, u64 vaddr)
{
	const struct rule *table = site->cfi, *code;

	code = unskew_rule_to_return(site->binary, vaddr, &site->switches);
	site->code = code;
	if (!code || !table)
		return;
	if (table->root ||
	    (table->cfa.base == code->cfa.base ? table->cfa.offset != code->cfa.offset :
						 (code->kept & BIT(table->cfa.base))))
		site->rule = code;
	if (table->root || !location_is(&table->cfa, code->cfa.base, code->cfa.offset))
		return;
	for (int reg = 0; reg <= REG_IP; reg++)
		if (same_place(rule_location(table, reg), rule_location(code, reg)) &&
		    !((table->kept ^ code->kept) & BIT(reg)))
			site->disputed &= ~BIT(reg);
}

/*
 * SP has been loaded, and the code has lost the frame. Returns false if the function is back on its
 * own stack. Else a table that counts from SP describes whichever stack that is on now.
 */
static bool examine_switch(struct site *site)
{
	enum sp_fate fate = unskew_sp_fate(site->function, site->vaddr);

	if (!site->is_return && fate == SP_IS_KEPT &&
	    (site->role == RUNTIME_BORROWS || site->role == RUNTIME_HOSTS)) {
		site->switched = false;
		site->loaded_sp = false;
		return false;
	}
	/* A function that calls on another stack, and never leaves that, is its root. */
	if (site->is_return && (site->role == RUNTIME_LEAVES || fate == SP_IS_FINAL)) {
		site->rule = unskew_root_rule(site->binary);
		return true;
	}
	if (site->rule && site->rule->cfa.base == REG_SP)
		site->rule = NULL;
	site->in_switch = !only_borrows(site);
	return true;
}

/*
 * Finds the table's rule and the code's, and where they differ. A step has no doubt only for the
 * registers that this takes out of @site->disputed, so it starts with all of them in there.
 * A return address is examined at its call, which is the last instruction that is sure to run.
 */
static void examine(struct site *site)
{
	u64 vaddr = site->vaddr - (site->is_return ? site->insn.length : 0);
	const struct rule *stub;

	site->examined = true;
	site->code_version = site->binary->code_version;
	site->disputed = UNWOUND_REGS;
	site->cfi = unskew_cfi_rule(site->binary, site_place(site));
	site->generated = site->binary->jit ||
			  (!site->cfi && unskew_v8_is_builtin(site->binary, site->function));
	if (site->generated) {
		unskew_jit_examine(site);
		return;
	}
	stub = site->binary->elf ? unskew_entry_stub_rule(site) : NULL;
	stub = site->role == RUNTIME_ROOT ? unskew_root_rule(site->binary) : stub;
	site->cfi = stub ?: site->cfi;
	site->rule = site->cfi;
	if (stub || site->insn.kind == INSN_UNKNOWN || (site->cfi && site->cfi->signal))
		return;
	/* A new thread starts in the middle of clone(): only a return can refute a table's root. */
	if ((site->cfi && site->cfi->root) || !examine_from_entry(site)) {
		if (site->switched && site->binary->kind != BINARY_KERNEL && examine_switch(site))
			return;
		examine_to_return(site, vaddr);
		site->switches &= !only_borrows(site);
	}
	if (!site->rule)
		site->rule = site->code;
	/* Before the jump to a landing pad, libgcc has a callee overwrite its return address. */
	site->in_switch = site->switched ||
			  (site->switches && (!site->is_return || !site->function ||
					      unskew_frame_must_switch(site->function, vaddr)));
}

void unskew_site_examine_now(struct site *site)
{
	examine(site);
	site->is_plain = !site->disputed && site->code && site->cfi && site->rule == site->cfi &&
			 site->cfi->span && !site->role && !site->switches && !site->in_switch &&
			 !site->loaded_sp && !site->generated;
}

struct site *unskew_space_site_uncached(const struct space *space, u64 address, bool is_return)
{
	const struct mapping *mapping = unskew_space_mapping(space, address - is_return);

	if (!mapping)
		return NULL;
	return unskew_site_get(mapping->binary, address - unskew_mapping_bias(mapping), is_return);
}
