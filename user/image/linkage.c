// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/linkage.h"

static const char *symbol_name(Elf *elf, Elf_Scn *table, int index, GElf_Sym *symbol)
{
	GElf_Shdr header;

	if (!gelf_getshdr(table, &header) || !gelf_getsym(elf_getdata(table, NULL), index, symbol))
		return NULL;
	return elf_strptr(elf, header.sh_link, symbol->st_name);
}

static void read_exports(struct linkage *linkage, Elf *elf, Elf_Scn *table)
{
	const char *name;
	GElf_Sym symbol;

	for (int i = 1; (name = symbol_name(elf, table, i, &symbol)); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);
		GArray *versions;

		/* A fixed program that takes an import's address offers its own PLT stub for it. */
		if ((symbol.st_shndx == SHN_UNDEF && !symbol.st_value) || type == STT_OBJECT ||
		    type == STT_TLS)
			continue;
		versions = g_hash_table_lookup(linkage->exports, name);
		if (!versions) {
			versions = g_array_new(FALSE, FALSE, sizeof(u64));
			g_hash_table_insert(linkage->exports, (char *)name, versions);
		}
		g_array_append_val(versions, symbol.st_value);
		if (type == STT_GNU_IFUNC)
			g_hash_table_add(linkage->resolvers, GSIZE_TO_POINTER(symbol.st_value));
	}
}

static bool lists_hooks(const GElf_Shdr *header)
{
	return header->sh_type == SHT_INIT_ARRAY || header->sh_type == SHT_FINI_ARRAY;
}

/* Some linkers leave these words empty, and only a relocation has their values. */
static void read_hooks(struct linkage *linkage, Elf_Scn *section)
{
	const Elf_Data *data = elf_rawdata(section, NULL);

	if (data && data->d_buf)
		g_array_append_vals(linkage->hooks, data->d_buf, data->d_size / sizeof(u64));
}

static void read_relocations(struct linkage *linkage, Elf *elf, Elf_Scn *section, size_t symbols)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;
	GElf_Shdr init = { 0 }, fini = { 0 };
	GElf_Rela entry;

	if (!unskew_elf_section(elf, ".init_array", &init))
		init.sh_size = 0;
	if (!unskew_elf_section(elf, ".fini_array", &fini))
		fini.sh_size = 0;
	for (int i = 0; gelf_getrela(data, i, &entry); i++) {
		u32 type = GELF_R_TYPE(entry.r_info);
		struct slot slot = { .is_data = type == R_X86_64_64 };

		if (type == R_X86_64_RELATIVE) {
			g_array_append_val(linkage->pointers, entry.r_addend);
			if (entry.r_offset - init.sh_addr < init.sh_size ||
			    entry.r_offset - fini.sh_addr < fini.sh_size)
				g_array_append_val(linkage->hooks, entry.r_addend);
		} else if (type == R_X86_64_IRELATIVE) {
			slot.resolver = entry.r_addend;
			g_hash_table_add(linkage->resolvers, GSIZE_TO_POINTER(slot.resolver));
		} else if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
			   slot.is_data) {
			slot.name = symbol_name(elf, elf_getscn(elf, symbols),
						(int)GELF_R_SYM(entry.r_info), &symbol);
		}
		if (slot.name || slot.resolver)
			g_hash_table_insert(linkage->slots, GSIZE_TO_POINTER(entry.r_offset),
					    g_memdup2(&slot, sizeof(slot)));
	}
}

static void free_linkage(struct linkage *linkage)
{
	g_hash_table_unref(linkage->slots);
	g_hash_table_unref(linkage->exports);
	g_hash_table_unref(linkage->resolvers);
	g_array_unref(linkage->pointers);
	g_array_unref(linkage->hooks);
	g_free(linkage);
}

const struct linkage *unskew_linkage_of(struct binary *binary)
{
	struct linkage *linkage = binary->linkage;
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	if (linkage)
		return linkage;
	linkage = g_new0(struct linkage, 1);
	linkage->slots = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	linkage->exports =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
	linkage->resolvers = g_hash_table_new(NULL, NULL);
	linkage->pointers = g_array_new(FALSE, FALSE, sizeof(u64));
	linkage->hooks = g_array_new(FALSE, FALSE, sizeof(u64));
	while (binary->native && (section = elf_nextscn(binary->elf, section))) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC))
			continue;
		if (header.sh_type == SHT_DYNSYM)
			read_exports(linkage, binary->elf, section);
		else if (header.sh_type == SHT_RELA)
			read_relocations(linkage, binary->elf, section, header.sh_link);
		else if (lists_hooks(&header))
			read_hooks(linkage, section);
	}
	binary->linkage = unskew_binary_own(binary, linkage, free_linkage);
	return linkage;
}
