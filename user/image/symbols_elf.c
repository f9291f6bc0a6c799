// SPDX-License-Identifier: GPL-2.0-or-later
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <lzma.h>

#include "image/eh_frame.h"
#include "image/go_table.h"
#include "image/linkage.h"
#include "image/symbols.h"

#define MAX_MINI_DEBUG_INFO (256U << 20)
#define PLT_ENTRY_SIZE 16
#define GOT_JUMP_LENGTH 6

static bool is_plt_section(const char *name)
{
	return name && (g_str_has_prefix(name, ".plt") || !strcmp(name, ".iplt"));
}

/* The section of the last symbol. Most functions are in the same one. */
struct code_section {
	int index;
	u64 start;
	u64 size; /* 0 if its symbols are no functions */
};

static struct code_section code_section(const struct binary *binary, Elf *elf, int index)
{
	GElf_Shdr header;

	if (!gelf_getshdr(elf_getscn(elf, index), &header) || !(header.sh_flags & SHF_EXECINSTR) ||
	    (binary->native && is_plt_section(unskew_elf_section_name(elf, &header))))
		return (struct code_section){ .index = index };
	return (struct code_section){ index, header.sh_addr, header.sh_size };
}

static void add_symbol(struct binary *binary, const GElf_Sym *symbol, const char *name, u64 room)
{
	struct function *function = unskew_functions_add(binary, symbol->st_value,
							 MIN(symbol->st_size ?: room, room), name);
	int binding = GELF_ST_BIND(symbol->st_info);

	function->sized = symbol->st_size;
	function->rank = binding == STB_GLOBAL ? 2 : binding != STB_WEAK;
}

static bool read_table(struct binary *binary, Elf *elf, const char *table)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(unskew_elf_section(elf, table, &header), NULL);
	struct code_section section = { .index = -1 };
	GElf_Sym symbol;

	for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);
		const char *name;

		if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
			continue;
		if (section.index != symbol.st_shndx)
			section = code_section(binary, elf, symbol.st_shndx);
		name = elf_strptr(elf, header.sh_link, symbol.st_name);
		if (symbol.st_value - section.start >= section.size || !name || !*name)
			continue;
		/* MiniDebugInfo is unpacked only while it is read. */
		if (elf != binary->elf && elf != binary->debug)
			name = g_string_chunk_insert(binary->functions->strings, name);
		add_symbol(binary, &symbol, name, section.start + section.size - symbol.st_value);
	}
	return data;
}

static void read_mini_debug_info(struct binary *binary)
{
	GElf_Shdr header;
	Elf_Data *data =
		elf_rawdata(unskew_elf_section(binary->elf, ".gnu_debugdata", &header), NULL);
	/* Only the pages that get written cost memory. */
	g_autofree u8 *image = data ? g_try_malloc(MAX_MINI_DEBUG_INFO) : NULL;
	u64 dictionary_limit = MAX_MINI_DEBUG_INFO;
	size_t used = 0, size = 0;
	Elf *elf;

	if (!image ||
	    lzma_stream_buffer_decode(&dictionary_limit, 0, NULL, data->d_buf, &used, data->d_size,
				      image, &size, MAX_MINI_DEBUG_INFO) != LZMA_OK)
		return;
	elf = elf_memory((char *)image, size);
	read_table(binary, elf, ".symtab");
	elf_end(elf);
}

/* The GOT slot of a "jmp *slot(%rip)" at @vaddr, or 0. */
static u64 slot_jumped_through(const struct binary *binary, u64 vaddr)
{
	u8 code[GOT_JUMP_LENGTH];
	s32 displacement;

	if (unskew_binary_read(binary, vaddr, code, sizeof(code)) < sizeof(code) ||
	    code[0] != 0xff || code[1] != 0x25)
		return 0;
	memcpy(&displacement, code + 2, sizeof(displacement));
	return vaddr + sizeof(code) + displacement;
}

/* A stub is named after the GOT slot that it jumps through, however the linker laid it out. */
static const char *stub_symbol(struct binary *binary, u64 start, u64 end)
{
	for (u64 at = start; at + GOT_JUMP_LENGTH <= end; at++) {
		const struct slot *slot =
			unskew_linkage_slot(binary, slot_jumped_through(binary, at));
		const struct function *resolver;

		if (!slot)
			continue;
		resolver = slot->name ? NULL : unskew_function_at(binary, slot->resolver);
		return resolver ? resolver->symbol : slot->name;
	}
	return NULL;
}

static u64 stub_size(const struct binary *binary, const GElf_Shdr *header)
{
	/* Short stubs start with their jump, behind a BND prefix or not, and are 8 bytes apart. */
	for (u64 at = header->sh_addr; at < header->sh_addr + 2; at++)
		if (slot_jumped_through(binary, at) && slot_jumped_through(binary, at + 8))
			return PLT_ENTRY_SIZE / 2;
	return header->sh_size % PLT_ENTRY_SIZE ? PLT_ENTRY_SIZE / 2 : PLT_ENTRY_SIZE;
}

/* Returns them. Their names have to wait until the functions are in order. */
static GPtrArray *add_stubs(struct binary *binary)
{
	GPtrArray *stubs = g_ptr_array_new();
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	while ((section = elf_nextscn(binary->elf, section)) && gelf_getshdr(section, &header)) {
		u64 size, end = header.sh_addr + header.sh_size;

		if (!is_plt_section(unskew_elf_section_name(binary->elf, &header)))
			continue;
		size = stub_size(binary, &header);
		for (u64 at = header.sh_addr;
		     at < end && unskew_binary_read(binary, at, &(u8){ 0 }, 1); at += size) {
			struct function *stub = unskew_functions_add(binary, at, size, ".plt");

			stub->is_plt = true;
			g_ptr_array_add(stubs, stub);
		}
	}
	return stubs;
}

/* Every x86-64 compiler gives an FDE's range as two 32-bit words, the first pc-relative. */
static bool has_usual_encoding(const Dwarf_CIE *cie)
{
	return strchr(cie->augmentation, 'R') && cie->augmentation_data_size &&
	       cie->augmentation_data[cie->augmentation_data_size - 1] ==
		       (DW_EH_PE_pcrel | DW_EH_PE_sdata4);
}

/* Whether newer code has taken the place that an FDE of an older table describes. */
static bool is_overwritten(struct binary *binary, u64 start, u64 end)
{
	const struct function *at = unskew_function_at(binary, start);
	const struct function *next = unskew_function_after(binary, start);

	return (at && at->sized) || (next && next->sized && next->start < end);
}

/* Adds a function without a name for each FDE in @table. */
static void read_fdes(struct binary *binary, const struct eh_table *table, bool is_older)
{
	g_autoptr(GHashTable) usable_cies = g_hash_table_new(NULL, NULL);
	const u8 *ident = (const u8 *)elf_getident(binary->elf, NULL);
	Elf_Data data = { .d_buf = (void *)table->bytes, .d_size = table->size };
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	for (Dwarf_Off at = 0;
	     table->size && !dwarf_next_cfi(ident, &data, true, at, &next, &entry); at = next) {
		u64 start, size;

		if (dwarf_cfi_cie_p(&entry)) {
			/* A signal frame's FDE starts a byte early, in the function before it. */
			if (has_usual_encoding(&entry.cie) && !strchr(entry.cie.augmentation, 'S'))
				g_hash_table_add(usable_cies, GSIZE_TO_POINTER(at));
			continue;
		}
		if (entry.fde.end - entry.fde.start < 8 ||
		    !g_hash_table_contains(usable_cies, GSIZE_TO_POINTER(entry.fde.CIE_pointer)))
			continue;
		start = table->vaddr + (entry.fde.start - table->bytes) +
			(s32)load_u64(entry.fde.start);
		size = load_u64(entry.fde.start) >> 32;
		if (size && !(is_older && is_overwritten(binary, start, start + size)))
			unskew_functions_add(binary, start, size, NULL);
	}
}

static void read_unwind_tables(struct binary *binary)
{
	g_autoptr(GArray) tables = unskew_eh_tables_of(binary->elf);

	for (guint i = 0; i < tables->len; i++) {
		read_fdes(binary, &g_array_index(tables, struct eh_table, i), i);
		unskew_functions_sort(binary);
	}
}

static void read_from_code(struct binary *binary)
{
	g_autoptr(GPtrArray) stubs = add_stubs(binary);

	unskew_go_add_functions(binary);
	read_unwind_tables(binary);
	for (guint i = 0; i < stubs->len; i++) {
		struct function *stub = stubs->pdata[i];

		stub->symbol = stub_symbol(binary, stub->start, stub->end) ?: stub->symbol;
	}
}

void unskew_symbols_read_elf(struct binary *binary)
{
	unskew_linkage_start(binary);
	if (!read_table(binary, binary->elf, ".symtab") &&
	    !read_table(binary, unskew_binary_debug(binary), ".symtab")) {
		read_table(binary, binary->elf, ".dynsym");
		read_mini_debug_info(binary);
	}
	if (binary->native)
		read_from_code(binary);
	unskew_functions_sort(binary);
}
