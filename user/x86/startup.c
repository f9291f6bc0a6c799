// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/linkage.h"
#include "image/unwind_table.h"
#include "x86/insn.h"
#include "x86/startup.h"

/* None of the stubs is longer, with the padding behind it. */
#define MAX_STUB 160

enum {
	STUBS_INIT,
	STUBS_FINI,
	STUBS_CRTBEGIN,
	STUBS_CRTEND,
	NR_STUBS,
};

struct startup {
	struct segment stubs[NR_STUBS];
};

/* The end of the last @kind of branch to before @start, in the stub there; 0 if it has none. */
static u64 branch_back(struct binary *binary, u64 start, enum insn_kind kind, u64 *target)
{
	struct insn insn;
	u64 end = 0;

	for (u64 at = start; at < start + MAX_STUB && !unskew_cfi_rule(binary, at);
	     at += insn.length) {
		insn = unskew_insn_at(binary, at);
		if (insn.kind == INSN_UNKNOWN)
			break;
		if (insn.kind == kind && insn.operand < start &&
		    start - insn.operand <= 2 * MAX_STUB &&
		    !unskew_cfi_rule(binary, insn.operand) && (!end || insn.operand == *target)) {
			*target = insn.operand;
			end = at + insn.length;
		}
	}
	return end;
}

/*
 * In their order: deregister_tm_clones, register_tm_clones, __do_global_dtors_aux and frame_dummy.
 * The last two are hooks. The third calls the first, and the fourth ends in a jump to the second.
 */
static struct segment find_crtbegin(struct binary *binary, const GArray *hooks)
{
	for (guint i = 0; i < hooks->len; i++) {
		u64 third = g_array_index(hooks, u64, i), first, second;

		if (!branch_back(binary, third, INSN_CALL, &first))
			continue;
		for (guint k = 0; k < hooks->len; k++) {
			u64 fourth = g_array_index(hooks, u64, k), end;

			if (fourth <= third || fourth - third > MAX_STUB)
				continue;
			end = branch_back(binary, fourth, INSN_JUMP, &second);
			if (end && first < second && second < third)
				return (struct segment){ .vaddr = first, .size = end - first };
		}
	}
	return (struct segment){ 0 };
}

static struct segment find_section(const struct binary *binary, const char *name)
{
	GElf_Shdr header;

	if (!unskew_elf_section(binary->elf, name, &header) || header.sh_size > MAX_STUB)
		return (struct segment){ 0 };
	return (struct segment){ .vaddr = header.sh_addr, .size = header.sh_size };
}

/* Returns the last function that the code in @section calls directly, or 0. */
static u64 add_callees(const struct binary *binary, const struct segment *section, GArray *hooks)
{
	struct insn insn = { .length = 1 };
	u64 last = 0;

	for (u64 at = 0; at < section->size && insn.length; at += insn.length) {
		insn = unskew_insn_at(binary, section->vaddr + at);
		if (insn.kind == INSN_CALL) {
			last = insn.operand;
			g_array_append_val(hooks, last);
		}
	}
	return last;
}

/* A gcc that uses .ctors calls its hooks from _init and _fini, and has one more at the end of .text. */
static void find_stubs(struct binary *binary, struct segment *stubs)
{
	g_autoptr(GArray) hooks = g_array_copy(unskew_linkage_of(binary)->hooks);
	GElf_Shdr text;
	u64 last;

	stubs[STUBS_INIT] = find_section(binary, ".init");
	stubs[STUBS_FINI] = find_section(binary, ".fini");
	add_callees(binary, &stubs[STUBS_FINI], hooks);
	last = add_callees(binary, &stubs[STUBS_INIT], hooks);
	stubs[STUBS_CRTBEGIN] = find_crtbegin(binary, hooks);
	if (last >= stubs[STUBS_CRTBEGIN].vaddr + stubs[STUBS_CRTBEGIN].size &&
	    unskew_elf_section(binary->elf, ".text", &text) &&
	    text.sh_addr + text.sh_size - last <= MAX_STUB)
		stubs[STUBS_CRTEND] =
			(struct segment){ .vaddr = last,
					  .size = text.sh_addr + text.sh_size - last };
}

bool unskew_is_startup_stub(struct binary *binary, u64 vaddr)
{
	if (!binary->elf)
		return false;
	if (!binary->startup) {
		binary->startup = unskew_binary_own(binary, g_new0(struct startup, 1), g_free);
		find_stubs(binary, binary->startup->stubs);
	}
	for (int i = 0; i < NR_STUBS; i++)
		if (vaddr - binary->startup->stubs[i].vaddr < binary->startup->stubs[i].size)
			return true;
	return false;
}
