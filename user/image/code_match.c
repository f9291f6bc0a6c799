// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/code_match.h"

#define INT3 0xcc
#define CALL 0xe8
#define JUMP 0xe9
#define BRANCH_SIZE 5
/* The kernel patches many places, in many ways. Other code agrees in a few bytes at most. */
#define KERNEL_PATCH_SHARE 2

struct differences {
	u32 compared;
	u32 differing;
	u32 outside_branches; /* those that are no part of a call or a jump that was written there */
	u64 branch_end;
};

static bool is_code(const struct binary *binary, u64 vaddr)
{
	return unskew_binary_read(binary, vaddr, &(u8){ 0 }, 1);
}

static void add_relocations(struct binary *binary, Elf_Data *table)
{
	GElf_Rela entry;

	for (int i = 0; table && gelf_getrela(table, i, &entry); i++) {
		int type = GELF_R_TYPE(entry.r_info);
		u32 size = type == R_X86_64_PC32 || type == R_X86_64_32 ? 4 : 8;

		for (u32 at = 0; at < size && is_code(binary, entry.r_offset); at++)
			g_hash_table_add(binary->relocated, GSIZE_TO_POINTER(entry.r_offset + at));
	}
}

/* Whether the loader writes to that byte of the code, as it does in a file with text relocations. */
static bool is_relocated(struct binary *binary, u64 vaddr)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	if (!binary->relocated) {
		binary->relocated =
			unskew_binary_own(binary, g_hash_table_new(NULL, NULL), g_hash_table_unref);
		while ((section = elf_nextscn(binary->elf, section)))
			if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
			    (header.sh_flags & SHF_ALLOC))
				add_relocations(binary, elf_getdata(section, NULL));
	}
	return g_hash_table_contains(binary->relocated, GSIZE_TO_POINTER(vaddr));
}

static void compare_line(struct binary *binary, u64 vaddr, const u8 *ran, struct differences *sum)
{
	u8 code[CODE_LINE_SIZE];
	size_t size = unskew_binary_read(binary, vaddr, code, sizeof(code));

	sum->compared += size;
	if (G_LIKELY(!memcmp(code, ran, size)))
		return;
	for (size_t i = 0; i < size; i++) {
		/* A debugger or a probe runs the instruction that its breakpoint hides. */
		if (code[i] == ran[i] || ran[i] == INT3 || is_relocated(binary, vaddr + i))
			continue;
		if (vaddr + i >= sum->branch_end && (ran[i] == CALL || ran[i] == JUMP))
			sum->branch_end = vaddr + i + BRANCH_SIZE;
		sum->differing++;
		sum->outside_branches += vaddr + i >= sum->branch_end;
	}
}

enum code_match unskew_code_match(struct binary *binary, u64 bias, struct code_copy copy)
{
	struct differences sum = {};

	for (u32 i = 0; i < copy.nr; i++)
		compare_line(binary, copy.lines[i].address - bias, copy.lines[i].bytes, &sum);
	if (!sum.differing)
		return sum.compared ? CODE_SAME : CODE_UNKNOWN;
	if (binary->kind == BINARY_KERNEL)
		return sum.differing <= sum.compared / KERNEL_PATCH_SHARE ? CODE_PATCHED :
									    CODE_OTHER;
	/* Two builds of one function can differ in a single byte, so a count would prove nothing. */
	return sum.outside_branches ? CODE_OTHER : CODE_PATCHED;
}
