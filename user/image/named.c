// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <unistd.h>

#include "image/named.h"
#include "image/watch.h"

#define CURE "name an x86-64 program or shared library"

static bool is_readable(const char *path, struct stat *status, GError **error)
{
	if (stat(path, status) || access(path, R_OK))
		return unskew_fail(error, "cannot read %s: %s; check its name and permissions",
				   path, g_strerror(errno));
	if (S_ISDIR(status->st_mode))
		return unskew_fail(error, "%s is a directory; name the programs or libraries in it",
				   path);
	if (!S_ISREG(status->st_mode))
		return unskew_fail(error, "%s is not a regular file; copy the binary to one", path);
	return status->st_size || unskew_fail(error, "%s is empty; build or copy it again", path);
}

static bool is_cut(const char *path, GError **error)
{
	return unskew_fail(error, "%s is truncated or damaged; build or copy it again", path);
}

static void explain_other_format(const char *path, GError **error)
{
	int fd = unskew_open_regular(path);
	char start[8] = { 0 };

	if (fd >= 0) {
		(void)!read(fd, start, sizeof(start) - 1);
		close(fd);
	}
	if (g_str_has_prefix(start, ELFMAG))
		is_cut(path, error);
	else if (g_str_has_prefix(start, "#!"))
		unskew_fail(error,
			    "%s is a script; name its interpreter, or the program that it starts",
			    path);
	else if (g_str_has_prefix(start, "!<arch>"))
		unskew_fail(
			error,
			"%s is an archive; link it into a program or shared library, and name that",
			path);
	else
		unskew_fail(error, "%s is not an ELF file; " CURE ", or a capture with -i", path);
}

static bool fits(u64 offset, u64 size, u64 file_size)
{
	return !size || (offset <= file_size && size <= file_size - offset);
}

static bool is_whole(Elf *elf, const GElf_Ehdr *header, u64 size)
{
	GElf_Phdr program;

	for (int i = 0; i < header->e_phnum; i++)
		if (!gelf_getphdr(elf, i, &program) ||
		    !fits(program.p_offset, program.p_filesz, size))
			return false;
	return fits(header->e_shoff, (u64)header->e_shnum * header->e_shentsize, size);
}

static bool is_linked_code(const char *path, Elf *elf, u64 size, GError **error)
{
	GElf_Ehdr header;
	GElf_Shdr section;
	size_t sections;

	if (!gelf_getehdr(elf, &header))
		return is_cut(path, error);
	if (header.e_machine != EM_X86_64 || header.e_ident[EI_CLASS] != ELFCLASS64)
		return unskew_fail(error, "%s is %s; " CURE, path,
				   header.e_ident[EI_CLASS] == ELFCLASS32 ?
					   "a 32-bit file" :
					   "for another architecture");
	if (unskew_elf_section(elf, ".modinfo", &section) ||
	    unskew_elf_section(elf, "__ksymtab", &section))
		return unskew_fail(
			error,
			"%s is kernel code, which is not unwound by CFI; record it as it runs, and check the capture",
			path);
	if (header.e_type == ET_REL)
		return unskew_fail(
			error,
			"%s is an object file; link it into a program or shared library, and name that",
			path);
	if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
		return unskew_fail(error, "%s is a core dump or the like; " CURE, path);
	for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) && gelf_getshdr(at, &section);)
		if ((section.sh_flags & SHF_EXECINSTR) && section.sh_type == SHT_NOBITS &&
		    !unskew_elf_has_code(elf))
			return unskew_fail(
				error,
				"%s has only debug information, and no code; name the binary that it belongs to",
				path);
	if (!is_whole(elf, &header, size))
		return is_cut(path, error);
	if (elf_getshdrnum(elf, &sections) || !sections)
		return unskew_fail(
			error,
			"%s has no section headers, so its functions cannot be found; name a copy that has them",
			path);
	return true;
}

struct binary *unskew_named_open(const char *path, struct locator *locator, GError **error)
{
	g_autofree char *absolute = g_canonicalize_filename(path, NULL);
	struct binary *binary;
	struct stat status;
	Elf *elf;

	if (!is_readable(path, &status, error))
		return NULL;
	elf = unskew_elf_open(path);
	if (!elf)
		explain_other_format(path, error);
	if (!elf || !is_linked_code(path, elf, status.st_size, error)) {
		elf_end(elf);
		return NULL;
	}
	binary = unskew_binary_new(BINARY_FILE, absolute, locator);
	unskew_binary_own(binary, unskew_watch_start(path, &status), unskew_watch_end);
	unskew_binary_take(binary, elf);
	return binary;
}

bool unskew_named_same_file(const struct binary *a, const struct binary *b)
{
	struct stat first, second;

	return !stat(a->path, &first) && !stat(b->path, &second) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}
