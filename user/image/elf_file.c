// SPDX-License-Identifier: GPL-2.0-or-later
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "image/elf_file.h"

const char *unskew_elf_section_name(Elf *elf, const GElf_Shdr *header)
{
	size_t names;

	return elf_getshdrstrndx(elf, &names) ? NULL : elf_strptr(elf, names, header->sh_name);
}

Elf_Scn *unskew_elf_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;

	while ((section = elf_nextscn(elf, section)))
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    !g_strcmp0(unskew_elf_section_name(elf, header), name))
			return section;
	return NULL;
}

char *unskew_build_id_text(const struct build_id *id)
{
	GString *text = g_string_new(NULL);

	for (u32 i = 0; i < id->size; i++)
		g_string_append_printf(text, "%02x", id->bytes[i]);
	return g_string_free(text, FALSE);
}

struct build_id unskew_elf_build_id(Elf *elf)
{
	struct build_id id = { 0 };
	const void *bytes;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

	if (size > 0) {
		id.size = MIN(size, MAX_BUILD_ID);
		memcpy(id.bytes, bytes, id.size);
	}
	return id;
}

/* Older perf pads a short build-id with zeroes, and does not say how long it is. */
bool unskew_build_id_equal(const struct build_id *a, const struct build_id *b)
{
	u8 padded[2][MAX_BUILD_ID] = { 0 };

	memcpy(padded[0], a->bytes, a->size);
	memcpy(padded[1], b->bytes, b->size);
	return !memcmp(padded[0], padded[1], MAX_BUILD_ID);
}

/* A capture may name anything, and opening a device or a FIFO can block or do harm. */
int unskew_open_regular(const char *path)
{
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size)
		return -1;
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

Elf *unskew_elf_open(const char *path)
{
	int fd = unskew_open_regular(path);
	Elf *elf;

	if (fd < 0)
		return NULL;
	elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD)) {
		elf_end(elf);
		elf = NULL;
	}
	close(fd);
	return elf;
}

void unskew_elf_end(Elf *elf)
{
	elf_end(elf);
}

bool unskew_elf_has_code(Elf *elf)
{
	GElf_Shdr header;
	size_t sections;

	/* A debug file keeps the sections' headers, but not their contents. */
	return elf_getshdrnum(elf, &sections) || !sections ||
	       unskew_elf_section(elf, ".text", &header);
}

bool unskew_elf_has_layout(Elf *elf, u64 offset, u64 size)
{
	u64 mask = CAPTURE_PAGE_SIZE - 1;
	GElf_Phdr program;

	for (int i = 0; gelf_getphdr(elf, i, &program); i++) {
		u64 start = program.p_offset & ~mask;
		u64 end = (program.p_offset + program.p_filesz + mask) & ~mask;

		/* A loader may first map the whole file with its first segment's permissions. */
		if (program.p_type == PT_LOAD && (program.p_flags & PF_X) && start == offset &&
		    (end - start == size || (!start && end < size)))
			return true;
	}
	return false;
}
