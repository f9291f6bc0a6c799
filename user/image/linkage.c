// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sorted.h"
#include "image/linkage.h"

/* A smaller file is read in about the time that it takes to wake a thread. */
#define MIN_SIZE_FOR_JOB (1U << 20)

struct symbols {
	Elf *elf;
	Elf_Data *data;
	size_t names; /* the index of their string table */
};

static struct symbols symbols_in(Elf *elf, Elf_Scn *table)
{
	GElf_Shdr header;

	if (!gelf_getshdr(table, &header))
		return (struct symbols){};
	return (struct symbols){ elf, elf_getdata(table, NULL), header.sh_link };
}

static const char *symbol_name(const struct symbols *symbols, int index, GElf_Sym *symbol)
{
	if (!gelf_getsym(symbols->data, index, symbol))
		return NULL;
	return elf_strptr(symbols->elf, symbols->names, symbol->st_name);
}

static void read_exports(struct linkage *linkage, struct symbols symbols)
{
	struct exported added = {};
	GElf_Sym symbol;

	for (int i = 1; (added.name = symbol_name(&symbols, i, &symbol)); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);

		/* A fixed program that takes an import's address offers its own PLT stub for it. */
		if ((symbol.st_shndx == SHN_UNDEF && !symbol.st_value) || type == STT_OBJECT ||
		    type == STT_TLS)
			continue;
		added.vaddr = symbol.st_value;
		g_array_append_val(linkage->exports, added);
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

static void add_slot(struct linkage *linkage, const struct slot *slot)
{
	g_array_append_vals(linkage->slots, slot, 1);
	if (slot->is_data)
		return;
	linkage->got_start = linkage->got_end ? MIN(linkage->got_start, slot->vaddr) : slot->vaddr;
	linkage->got_end = MAX(linkage->got_end, slot->vaddr + sizeof(u64));
}

static void read_relocations(struct linkage *linkage, Elf *elf, Elf_Scn *section, size_t table)
{
	struct symbols symbols = symbols_in(elf, elf_getscn(elf, table));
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
		struct slot slot = { .vaddr = entry.r_offset, .is_data = type == R_X86_64_64 };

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
			slot.name = symbol_name(&symbols, (int)GELF_R_SYM(entry.r_info), &symbol);
		}
		if (slot.name || slot.resolver)
			add_slot(linkage, &slot);
	}
}

static void read_sections(struct linkage *linkage, Elf *elf)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	while ((section = elf_nextscn(elf, section))) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC))
			continue;
		if (header.sh_type == SHT_DYNSYM)
			read_exports(linkage, symbols_in(elf, section));
		else if (header.sh_type == SHT_RELA)
			read_relocations(linkage, elf, section, header.sh_link);
		else if (lists_hooks(&header))
			read_hooks(linkage, section);
	}
}

static void free_linkage(struct linkage *linkage)
{
	unskew_job_wait(&linkage->job);
	elf_end(linkage->own_elf);
	g_array_unref(linkage->slots);
	g_array_unref(linkage->exports);
	g_hash_table_unref(linkage->resolvers);
	g_array_unref(linkage->pointers);
	g_array_unref(linkage->hooks);
	g_free(linkage->slots_by_vaddr);
	g_free(linkage->exports_by_vaddr);
	g_clear_pointer(&linkage->slots_by_name, g_hash_table_unref);
	g_clear_pointer(&linkage->slots_by_resolver, g_hash_table_unref);
	g_clear_pointer(&linkage->exports_by_name, g_hash_table_unref);
	g_free(linkage);
}

static struct linkage *new_linkage(struct binary *binary)
{
	struct linkage *linkage = g_new0(struct linkage, 1);

	linkage->slots = g_array_new(FALSE, FALSE, sizeof(struct slot));
	linkage->exports = g_array_new(FALSE, FALSE, sizeof(struct exported));
	linkage->resolvers = g_hash_table_new(NULL, NULL);
	linkage->pointers = g_array_new(FALSE, FALSE, sizeof(u64));
	linkage->hooks = g_array_new(FALSE, FALSE, sizeof(u64));
	binary->linkage = unskew_binary_own(binary, linkage, free_linkage);
	return linkage;
}

static struct linkage *linkage_of(struct binary *binary)
{
	if (!binary->linkage) {
		read_sections(new_linkage(binary), binary->native ? binary->elf : NULL);
	} else if (binary->linkage->is_pending) {
		unskew_job_wait(&binary->linkage->job);
		binary->linkage->is_pending = false;
	}
	return binary->linkage;
}

const struct linkage *unskew_linkage_of(struct binary *binary)
{
	return linkage_of(binary);
}

/* Orders @items, each of which starts with its vaddr. */
static struct keyed *index_by_vaddr(GArray *items)
{
	struct keyed *index = g_new(struct keyed, items->len + 1);
	size_t size = g_array_get_element_size(items);

	for (guint i = 0; i < items->len; i++)
		index[i] =
			(struct keyed){ load_u64(items->data + i * size), items->data + i * size };
	unskew_sort_keyed(index, items->len);
	return index;
}

const struct slot *unskew_linkage_slot(struct binary *binary, u64 vaddr)
{
	struct linkage *linkage = linkage_of(binary);
	const struct keyed *index;
	size_t count;

	linkage->slots_by_vaddr = linkage->slots_by_vaddr ?: index_by_vaddr(linkage->slots);
	index = linkage->slots_by_vaddr;
	count = sorted_count_up_to(index, linkage->slots->len, sizeof(*index), load_u64, vaddr);
	return count && index[count - 1].key == vaddr ? index[count - 1].item : NULL;
}

GPtrArray *unskew_linkage_names_of(struct binary *binary, u64 vaddr)
{
	struct linkage *linkage = linkage_of(binary);
	GPtrArray *found = g_ptr_array_new();
	const struct keyed *index;
	size_t count;

	linkage->exports_by_vaddr = linkage->exports_by_vaddr ?: index_by_vaddr(linkage->exports);
	index = linkage->exports_by_vaddr;
	count = sorted_count_up_to(index, linkage->exports->len, sizeof(*index), load_u64, vaddr);
	while (count-- && index[count].key == vaddr)
		g_ptr_array_add(found, (char *)((struct exported *)index[count].item)->name);
	return found;
}

/* g_str_hash() takes a byte at a time, and a library of C++ has megabytes of names. */
static guint hash_name(const void *key)
{
	const char *name = key;
	size_t size = strlen(name);
	u64 hash = size;

	for (; size >= sizeof(u64); size -= sizeof(u64))
		hash = (hash ^ hash >> 32 ^ load_u64(name + size - sizeof(u64))) * GOLDEN_RATIO;
	while (size)
		hash = hash * 257 + (u8)name[--size];
	return hash * GOLDEN_RATIO >> 32;
}

/* Makes @item the first under @key, and returns the one that was. */
static void *put_first(GHashTable *table, const void *key, void *item)
{
	void *next = g_hash_table_lookup(table, key);

	g_hash_table_insert(table, (void *)key, item);
	return next;
}

static GHashTable *exports_by_name(struct linkage *linkage)
{
	if (linkage->exports_by_name)
		return linkage->exports_by_name;
	linkage->exports_by_name = g_hash_table_new(hash_name, g_str_equal);
	for (guint i = linkage->exports->len; i--;) {
		struct exported *each = &g_array_index(linkage->exports, struct exported, i);

		each->next = put_first(linkage->exports_by_name, each->name, each);
	}
	return linkage->exports_by_name;
}

const struct exported *unskew_linkage_export(struct binary *binary, const char *name)
{
	return g_hash_table_lookup(exports_by_name(linkage_of(binary)), name);
}

/* The slots name the stubs of the PLT, and the first call into a library asks for an export. */
static void read_ahead(void *data)
{
	struct linkage *linkage = data;

	read_sections(linkage, linkage->own_elf);
	linkage->slots_by_vaddr = index_by_vaddr(linkage->slots);
	exports_by_name(linkage);
}

void unskew_linkage_start(struct binary *binary)
{
	struct linkage *linkage;
	size_t size = 0;
	char *bytes = elf_rawfile(binary->elf, &size);

	if (binary->linkage || !binary->native || size < MIN_SIZE_FOR_JOB)
		return;
	linkage = new_linkage(binary);
	linkage->own_elf = elf_memory(bytes, size);
	linkage->is_pending = true;
	unskew_job_start(&linkage->job, read_ahead, linkage);
}

static const struct linkage *with_slots_listed(struct binary *binary)
{
	struct linkage *linkage = linkage_of(binary);

	if (linkage->slots_by_name)
		return linkage;
	linkage->slots_by_name = g_hash_table_new(hash_name, g_str_equal);
	linkage->slots_by_resolver = g_hash_table_new(NULL, NULL);
	for (guint i = linkage->slots->len; i--;) {
		struct slot *slot = &g_array_index(linkage->slots, struct slot, i);

		slot->next = slot->name ? put_first(linkage->slots_by_name, slot->name, slot) :
					  put_first(linkage->slots_by_resolver,
						    GSIZE_TO_POINTER(slot->resolver), slot);
	}
	return linkage;
}

const struct slot *unskew_linkage_import(struct binary *binary, const char *name)
{
	return g_hash_table_lookup(with_slots_listed(binary)->slots_by_name, name);
}

const struct slot *unskew_linkage_resolved_by(struct binary *binary, u64 resolver)
{
	if (!linkage_is_resolver(binary, resolver))
		return NULL;
	return g_hash_table_lookup(with_slots_listed(binary)->slots_by_resolver,
				   GSIZE_TO_POINTER(resolver));
}
