/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens ELF files, and tells which build they are and what they hold. */
#ifndef UNSKEW_IMAGE_ELF_FILE_H
#define UNSKEW_IMAGE_ELF_FILE_H

#include <gelf.h>

#include "capture/record.h"

/* A descriptor for reading; -1 unless it is a regular file that holds something. */
int unskew_open_regular(const char *path);
/* NULL unless it is a regular ELF file. No descriptor stays open. */
Elf *unskew_elf_open(const char *path);
/* elf_end(), with the type that a destructor has. */
void unskew_elf_end(Elf *elf);
/* A section that has contents, or NULL. @elf may be NULL. */
Elf_Scn *unskew_elf_section(Elf *elf, const char *name, GElf_Shdr *header);
const char *unskew_elf_section_name(Elf *elf, const GElf_Shdr *header);
bool unskew_elf_has_code(Elf *elf);
/* Whether its code lies where a mapping of that part of the file says. */
bool unskew_elf_has_layout(Elf *elf, u64 offset, u64 size);

struct build_id unskew_elf_build_id(Elf *elf);
bool unskew_build_id_equal(const struct build_id *a, const struct build_id *b);
char *unskew_build_id_text(const struct build_id *id);

#endif
