/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the files behind a capture's mappings. One with another build-id is never returned. */
#ifndef UNSKEW_IMAGE_LOCATE_H
#define UNSKEW_IMAGE_LOCATE_H

#include "image/binary.h"

struct search_paths {
	char *symfs; /* a root to put in front of each path */
	char **binaries; /* directories to search, NULL-terminated */
	char *kallsyms;
	char *vmlinux;
};

struct locator *unskew_locator_new(const struct search_paths *paths);
void unskew_locator_free(struct locator *locator);
/* Keeps a copy of a file that the capture holds: the vDSO, or one with a build-id. */
void unskew_locator_embed(struct locator *locator, const struct binary_record *record);

Elf *unskew_locate_binary(struct binary *binary);
Elf *unskew_locate_debug(struct binary *binary);
/* The file of dwz's that the debug file at @referrer, which may be NULL, calls @name. */
Elf *unskew_locate_shared_debug(struct binary *binary, const struct build_id *build_id,
				const char *name, const char *referrer);
/* The path of a file with the DWARF of the kernel or of a module, or NULL. */
char *unskew_locate_kernel_file(struct binary *binary);
/* The jitdump file at @path, or if that is empty the process's perf map; NULL if there is none. */
GBytes *unskew_locate_jit_file(const struct binary *binary, const char *path, size_t max_size);
/* The text of a kernel's kallsyms; NULL if there is none. */
char *unskew_locate_symbol_list(const struct binary *binary);

#endif
