// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/unwind_table.h"
#include "x86/calls.h"
#include "x86/code_rule.h"
#include "x86/emulate.h"

#define DIRECT_CALL_LENGTH 5
#define GOT_CALL_LENGTH 6
#define MAX_CALL_LENGTH 8
#define MAX_ENTRY_STUB 128
/* Code that switches stacks is short, frameless assembly: other code need not be searched. */
#define MAX_SWITCHER_SIZE 1024

static void *site_key(u64 vaddr, bool is_return)
{
	return GSIZE_TO_POINTER(vaddr * 2 + is_return);
}

static void free_site(void *site)
{
	g_free(((struct site *)site)->block);
	g_free(site);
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
	    (binary->kind == BINARY_KERNEL || unskew_binary_read(binary, direct.operand, &byte, 1)))
		return direct;
	return (struct insn){ .kind = INSN_UNKNOWN };
}

static struct insn read_insn(struct binary *binary, u64 vaddr, bool is_return)
{
	return is_return ? call_before(binary, vaddr) : unskew_insn_at(binary, vaddr);
}

/* makecontext() gives a new stack the return address of a function that follows no call. */
static bool starts_context(struct binary *binary, u64 vaddr)
{
	static const u8 mov_bx_to_sp[] = { 0x48, 0x89, 0xdc };
	u8 code[sizeof(mov_bx_to_sp)];

	return unskew_function_starting_at(binary, vaddr) &&
	       unskew_binary_read(binary, vaddr, code, sizeof(code)) == sizeof(code) &&
	       !memcmp(code, mov_bx_to_sp, sizeof(code));
}

static const struct rule *root_rule(struct binary *binary)
{
	struct rule rule = { .root = true };

	return unskew_rule_intern(binary, &rule);
}

struct site *unskew_site_get(struct binary *binary, u64 vaddr, bool is_return)
{
	struct site *site = unskew_site_find(binary, vaddr, is_return);

	if (site)
		return site;
	if (!binary->sites)
		binary->sites = unskew_binary_own(
			binary, g_hash_table_new_full(NULL, NULL, NULL, free_site),
			g_hash_table_unref);
	site = g_new0(struct site, 1);
	site->binary = binary;
	site->vaddr = vaddr;
	site->is_return = is_return;
	site->insn = read_insn(binary, vaddr, is_return);
	site->cfi = unskew_code_rule_restorer(binary, vaddr);
	if (starts_context(binary, vaddr))
		site->cfi = root_rule(binary);
	site->examined = site->cfi;
	site->is_trampoline = site->cfi;
	site->function = unskew_function_at(binary, site_place(site));
	g_hash_table_insert(binary->sites, site_key(vaddr, is_return), site);
	return site;
}

void unskew_sites_reread(struct binary *binary, u64 start, u32 size)
{
	for (u64 i = 0; i < 2 * ((u64)size + 1); i++) {
		struct site *site = unskew_site_find(binary, start + i / 2, i % 2);

		if (!site || site->insn.kind != INSN_UNKNOWN)
			continue;
		site->insn = read_insn(binary, site->vaddr, site->is_return);
		site->examined = site->is_trampoline;
		site->fit_callee = NULL;
		site->writes = 0;
	}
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

/*
 * The loader's entry point has no CFI. It runs straight on, up to its jump to the program's.
 * Other libraries may name any of their functions as an entry point, which is never used.
 */
static bool in_entry_stub(const struct site *site)
{
	struct binary *binary = site->binary;
	u64 at = binary->entry, place = site_place(site);
	bool inside = false, calls = false;

	if (!at || place - at >= MAX_ENTRY_STUB)
		return false;
	/* Behind a call that does not return lies another function. */
	if (site->function && site->function->sized && site->function->start > at)
		return false;
	while (at - binary->entry < MAX_ENTRY_STUB) {
		struct insn insn = unskew_insn_at(binary, at);

		inside |= place - at < insn.length;
		calls |= insn_is_call(&insn);
		if (insn.kind != INSN_PLAIN && insn.kind != INSN_SYSCALL && !insn_is_call(&insn))
			break;
		at += insn.length;
	}
	return inside && (!binary->is_library || (calls && !site->cfi));
}

void unskew_site_examine_now(struct site *site)
{
	site->examined = true;
	if (site->binary->kind == BINARY_KERNEL)
		unskew_code_rule_examine(site);
	if (!site->binary->elf)
		return;
	site->cfi = unskew_cfi_rule(site->binary, site_place(site));
	if (in_entry_stub(site))
		site->cfi = root_rule(site->binary);
	unskew_code_rule_examine(site);
	if (site->function && site->function->end - site->function->start <= MAX_SWITCHER_SIZE &&
	    site->cfi && location_is(&site->cfi->cfa, REG_SP, 8) &&
	    unskew_flow_exits(site->function))
		site->switches |= site->function->switches_stacks;
}

struct site *unskew_space_site_uncached(const struct space *space, u64 address, bool is_return)
{
	const struct mapping *mapping = unskew_space_mapping(space, address - is_return);

	if (!mapping)
		return NULL;
	return unskew_site_get(mapping->binary, address - unskew_mapping_bias(mapping), is_return);
}
