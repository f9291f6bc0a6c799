// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sorted.h"
#include "image/linkage.h"

struct export
{
	u64 vaddr;
	char *name;
};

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

static void add_slot(struct linkage *linkage, u64 vaddr, const struct slot *slot)
{
	g_hash_table_insert(linkage->slots, GSIZE_TO_POINTER(vaddr),
			    g_memdup2(slot, sizeof(*slot)));
	if (slot->is_data)
		return;
	linkage->got_start = linkage->got_end ? MIN(linkage->got_start, vaddr) : vaddr;
	linkage->got_end = MAX(linkage->got_end, vaddr + sizeof(u64));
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
			add_slot(linkage, entry.r_offset, &slot);
	}
}

static void free_linkage(struct linkage *linkage)
{
	g_hash_table_unref(linkage->slots);
	g_hash_table_unref(linkage->exports);
	g_hash_table_unref(linkage->resolvers);
	g_array_unref(linkage->pointers);
	g_array_unref(linkage->hooks);
	g_clear_pointer(&linkage->slots_by_name, g_hash_table_unref);
	g_clear_pointer(&linkage->slots_by_resolver, g_hash_table_unref);
	g_clear_pointer(&linkage->names, g_array_unref);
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

static void list_slot(void *vaddr, void *value, void *data)
{
	const struct linkage *linkage = data;
	const struct slot *slot = value;
	GHashTable *table = slot->name ? linkage->slots_by_name : linkage->slots_by_resolver;
	void *key = slot->name ? (void *)slot->name : GSIZE_TO_POINTER(slot->resolver);
	GArray *slots = g_hash_table_lookup(table, key);

	if (!slots) {
		slots = g_array_new(FALSE, FALSE, sizeof(u64));
		g_hash_table_insert(table, key, slots);
	}
	g_array_append_vals(slots, &(u64){ GPOINTER_TO_SIZE(vaddr) }, 1);
}

static const struct linkage *with_slots_listed(struct binary *binary)
{
	struct linkage *linkage = (struct linkage *)unskew_linkage_of(binary);

	if (linkage->slots_by_name)
		return linkage;
	linkage->slots_by_name =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
	linkage->slots_by_resolver =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	g_hash_table_foreach(linkage->slots, list_slot, linkage);
	return linkage;
}

const GArray *unskew_linkage_slots_of(struct binary *binary, const char *name)
{
	return g_hash_table_lookup(with_slots_listed(binary)->slots_by_name, name);
}

const GArray *unskew_linkage_resolved_by(struct binary *binary, u64 resolver)
{
	if (!linkage_is_resolver(binary, resolver))
		return NULL;
	return g_hash_table_lookup(with_slots_listed(binary)->slots_by_resolver,
				   GSIZE_TO_POINTER(resolver));
}

static void list_export(void *name, void *value, void *names)
{
	const GArray *versions = value;

	for (guint i = 0; i < versions->len; i++)
		g_array_append_vals(names,
				    (&(struct export){ g_array_index(versions, u64, i), name }), 1);
}

GPtrArray *unskew_linkage_names_of(struct binary *binary, u64 vaddr)
{
	struct linkage *linkage = (struct linkage *)unskew_linkage_of(binary);
	GPtrArray *found = g_ptr_array_new();
	const struct export *names;
	size_t count;

	if (!linkage->names) {
		linkage->names = g_array_new(FALSE, FALSE, sizeof(struct export));
		g_hash_table_foreach(linkage->exports, list_export, linkage->names);
		g_array_sort(linkage->names, sorted_compare_u64);
	}
	names = (const struct export *)linkage->names->data;
	count = sorted_count_up_to(names, linkage->names->len, sizeof(*names), load_u64, vaddr);
	while (count-- && names[count].vaddr == vaddr)
		g_ptr_array_add(found, names[count].name);
	return found;
}
