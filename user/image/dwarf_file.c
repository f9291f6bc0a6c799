// SPDX-License-Identifier: GPL-2.0-or-later
#include <elfutils/libdwelf.h>
#include <unistd.h>
#include <zstd.h>

#include "image/dwarf_file.h"
#include "image/locate.h"

#define COMPRESS_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older headers lack */
#define MAX_SECTION (4ULL << 30)

static void end_dwarf(Dwarf *dwarf)
{
	dwarf_end(dwarf);
}

/* libelf learnt zstd in 0.189. libdw takes a section as it finds it, so it is unpacked in place. */
static bool unpack_section(struct binary *binary, Elf *elf, Elf_Scn *section)
{
	size_t skipped = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *data;
	GElf_Shdr header;
	GElf_Chdr packing;
	void *bytes;

	if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED) ||
	    !gelf_getchdr(section, &packing) || packing.ch_type != COMPRESS_ZSTD)
		return true;
	data = elf_getdata(section, NULL);
	bytes = packing.ch_size <= MAX_SECTION ? g_try_malloc(packing.ch_size) : NULL;
	if (!bytes ||
	    ZSTD_decompress(unskew_binary_own(binary, bytes, g_free), packing.ch_size,
			    (u8 *)data->d_buf + skipped, data->d_size - skipped) != packing.ch_size)
		return false;
	data->d_buf = bytes;
	data->d_size = packing.ch_size;
	data->d_type = ELF_T_BYTE;
	header.sh_flags &= ~(u64)SHF_COMPRESSED;
	return gelf_update_shdr(section, &header);
}

static Dwarf *begin(struct binary *binary, Elf *elf)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (!unpack_section(binary, elf, section))
			return NULL;
	return unskew_binary_own(binary, dwarf_begin_elf(elf, DWARF_C_READ, NULL), end_dwarf);
}

static bool is_same_file(Elf *a, Elf *b)
{
	struct build_id ids[] = { unskew_elf_build_id(a), unskew_elf_build_id(b) };
	size_t size = 0, other_size = 0;
	const char *bytes = elf_rawfile(a, &size), *other = elf_rawfile(b, &other_size);

	return bytes && other && size == other_size &&
	       (ids[0].size ? unskew_build_id_equal(&ids[0], &ids[1]) :
			      !memcmp(bytes, other, size));
}

/* libdw looks for a .dwo file beside the ELF file, if that still has its descriptor. */
static Dwarf *begin_at(struct binary *binary, Elf *known, const char *path)
{
	int fd = path ? unskew_open_regular(path) : -1;
	Elf *elf;
	Dwarf *dwarf;

	if (fd < 0)
		return begin(binary, known);
	elf = unskew_binary_own(binary, elf_begin(fd, ELF_C_READ_MMAP, NULL), unskew_elf_end);
	dwarf = begin(binary, is_same_file(elf, known) ? elf : known);
	elf_cntl(elf, ELF_C_FDREAD);
	close(fd);
	return dwarf;
}

/*
 * libdw refuses a file that has only strings, as dwz writes for small programs. It is content with
 * a line table that nothing refers to, so the note that has done its work is given that name.
 */
static void pass_for_dwarf(Elf *elf)
{
	static const char name[] = ".debug_line";
	GElf_Shdr header;
	Elf_Data *names = elf_getdata(unskew_elf_section(elf, ".shstrtab", &header), NULL);
	const char *found = names ? memmem(names->d_buf, names->d_size, name, sizeof(name)) : NULL;
	Elf_Scn *note;

	if (!found || unskew_elf_section(elf, name, &header))
		return;
	note = unskew_elf_section(elf, ".note.gnu.build-id", &header);
	header.sh_name = found - (const char *)names->d_buf;
	gelf_update_shdr(note, &header);
}

/* dwz moves what several files share into one more. libdw would take any file by that name. */
static bool link_shared(struct binary *binary, Dwarf *dwarf, const char *path)
{
	struct build_id id = { 0 };
	const void *bytes;
	const char *name;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &bytes);
	Dwarf *shared;
	Elf *elf;

	if (size <= 0)
		return true;
	id.size = MIN(size, MAX_BUILD_ID);
	memcpy(id.bytes, bytes, id.size);
	elf = unskew_binary_own(binary, unskew_locate_shared_debug(binary, &id, name, path),
				unskew_elf_end);
	pass_for_dwarf(elf);
	shared = elf ? begin(binary, elf) : NULL;
	dwarf_setalt(dwarf, shared);
	if (!shared)
		unskew_dwarf_note_problem(
			binary,
			"its shared debug file (dwz) %s is missing or of another build; supply it with --binaries DIR",
			name);
	return shared;
}

Dwarf *unskew_dwarf_open(struct binary *binary, bool *has_names)
{
	Elf *elf = unskew_binary_debug(binary) ?: binary->elf;
	const char *path = binary->debug ? binary->debug_path : binary->elf_path;
	GElf_Shdr header;
	Dwarf *dwarf;

	if (!unskew_elf_section(elf, ".debug_info", &header) &&
	    !unskew_elf_section(elf, ".zdebug_info", &header))
		return NULL;
	dwarf = begin_at(binary, elf, path);
	if (dwarf)
		*has_names = link_shared(binary, dwarf, path);
	return dwarf;
}

void unskew_dwarf_note_problem(struct binary *binary, const char *format, ...)
{
	va_list args;

	if (binary->source_problem)
		return;
	va_start(args, format);
	binary->source_problem = unskew_binary_own(binary, g_strdup_vprintf(format, args), g_free);
	va_end(args);
}
