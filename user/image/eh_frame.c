// SPDX-License-Identifier: GPL-2.0-or-later
#include <dwarf.h>

#include "image/eh_frame.h"

#define MAX_TABLES 16

/* The one form of .eh_frame_hdr that linkers write. Pairs of a function and its FDE follow. */
struct table_header {
	u8 version;
	u8 frame_encoding;
	u8 count_encoding;
	u8 entry_encoding;
	s32 frame;
	u32 count;
};

/* The entries, as offsets from @base. Returns NULL if there is no such table. */
static const u8 *find_entries(Elf *elf, u64 *base, u32 *count)
{
	size_t size = 0;
	const u8 *bytes = (const u8 *)elf_rawfile(elf, &size);
	struct table_header header;
	GElf_Phdr program;

	for (int i = 0; bytes && gelf_getphdr(elf, i, &program); i++) {
		if (program.p_type != PT_GNU_EH_FRAME || program.p_offset > size ||
		    size - program.p_offset < sizeof(header))
			continue;
		memcpy(&header, bytes + program.p_offset, sizeof(header));
		if (header.version != 1 || header.count_encoding != DW_EH_PE_udata4 ||
		    header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
			return NULL;
		*base = program.p_vaddr;
		*count =
			MIN(header.count, (size - program.p_offset - sizeof(header)) / sizeof(u64));
		return bytes + program.p_offset + sizeof(header);
	}
	return NULL;
}

bool unskew_eh_has_header(Elf *elf)
{
	u32 count = 0;
	u64 base;

	return find_entries(elf, &base, &count) && count;
}

bool unskew_eh_header_is_unsorted(Elf *elf)
{
	u32 count = 0;
	u64 base;
	const u8 *entry = find_entries(elf, &base, &count);

	for (u32 i = 1; i < count; i++, entry += sizeof(u64))
		if ((s32)load_u64(entry) > (s32)load_u64(entry + sizeof(u64)))
			return true;
	return false;
}

static bool holds(const GElf_Shdr *header, u64 vaddr)
{
	return (header->sh_flags & SHF_ALLOC) && header->sh_type != SHT_NOBITS &&
	       vaddr - header->sh_addr < header->sh_size;
}

static Elf_Scn *section_at(Elf *elf, u64 vaddr, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;

	while ((section = elf_nextscn(elf, section)))
		if (gelf_getshdr(section, header) && holds(header, vaddr))
			break;
	return section;
}

static u32 length_at(const u8 *bytes)
{
	u32 length;

	memcpy(&length, bytes, sizeof(length));
	return length;
}

/* Cuts a section at its terminators, which are entries of length 0. */
static void add_section(GArray *tables, Elf_Scn *section, const GElf_Shdr *header)
{
	const Elf_Data *data = elf_rawdata(section, NULL);
	size_t size = data && data->d_buf ? data->d_size : 0, at = 0;

	while (at + sizeof(u32) <= size && tables->len < MAX_TABLES) {
		const u8 *bytes = data->d_buf;
		struct eh_table table = { header->sh_addr + at, bytes + at, 0 };
		size_t start = at;

		while (at + sizeof(u32) <= size && length_at(bytes + at))
			at += sizeof(u32) + length_at(bytes + at);
		table.size = MIN(at, size) - start;
		if (table.size || !tables->len)
			g_array_append_val(tables, table);
		at += sizeof(u32);
	}
}

GArray *unskew_eh_tables_of(Elf *elf)
{
	GArray *tables = g_array_new(FALSE, TRUE, sizeof(struct eh_table));
	GElf_Shdr known[MAX_TABLES];
	Elf_Scn *section = unskew_elf_section(elf, ".eh_frame", &known[0]);
	u32 count = 0, nr_known = !!section;
	u64 base = 0;
	const u8 *entries = find_entries(elf, &base, &count);

	if (section)
		add_section(tables, section, &known[0]);
	g_array_set_size(tables, MAX(tables->len, 1));
	for (u32 i = 0; i < count && nr_known < MAX_TABLES; i++) {
		u64 fde = base + (s32)(load_u64(entries + i * sizeof(u64)) >> 32);
		u32 k = 0;

		while (k < nr_known && !holds(&known[k], fde))
			k++;
		if (k < nr_known)
			continue;
		section = section_at(elf, fde, &known[k]);
		if (!section)
			break;
		add_section(tables, section, &known[nr_known++]);
	}
	return tables;
}

GBytes *unskew_eh_table_image(const struct eh_table *table)
{
	struct start {
		Elf64_Ehdr header;
		Elf64_Shdr sections[3];
		char names[16];
	} start = {
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					 ELFDATA2LSB, EV_CURRENT },
			    .e_type = ET_DYN,
			    .e_machine = EM_X86_64,
			    .e_version = EV_CURRENT,
			    .e_shoff = offsetof(struct start, sections),
			    .e_ehsize = sizeof(Elf64_Ehdr),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = 3,
			    .e_shstrndx = 2 },
		.sections[1] = { .sh_name = 1,
				 .sh_type = SHT_PROGBITS,
				 .sh_flags = SHF_ALLOC,
				 .sh_addr = table->vaddr,
				 .sh_offset = sizeof(start),
				 .sh_size = table->size },
		.sections[2] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct start, names),
				 .sh_size = sizeof(start.names) },
		.names = "\0.eh_frame",
	};
	GByteArray *image = g_byte_array_new();

	g_byte_array_append(image, (const u8 *)&start, sizeof(start));
	g_byte_array_append(image, table->bytes, table->size);
	return g_byte_array_free_to_bytes(image);
}
