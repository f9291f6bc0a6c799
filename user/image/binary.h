/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One body of code: an ELF file, a process's anonymous code, or the kernel. Addresses in it are
 * the file's own ("vaddr"), or run-time addresses where there is no file.
 */
#ifndef UNSKEW_IMAGE_BINARY_H
#define UNSKEW_IMAGE_BINARY_H

#include "base/arena.h"
#include "base/sparse.h"
#include "image/elf_file.h"
#include "image/identity.h"

enum binary_kind {
	BINARY_FILE,
	BINARY_ANONYMOUS,
	BINARY_KERNEL,
};

struct segment {
	u64 vaddr;
	u64 offset;
	u64 size;
	bool executable;
};

/* The parts behind pointers are made on first use, by the file that each is named after. */
struct binary {
	enum binary_kind kind;
	char *path;
	struct build_id build_id;
	u32 code_sum; /* this and the next two as in struct identity */
	GBytes *embedded;
	enum suspicion suspicion;
	struct segment mapped; /* the part of the file that its first mapping shows */
	u32 pid; /* for anonymous code */
	struct jit *jit; /* for a process's JIT code; see jit.h */
	bool compat_vdso; /* a 32-bit task's: other code, under the same name and perf's same build-id */
	struct locator *locator;

	bool sought;
	bool replaced; /* the file at its path is another build */
	Elf *elf; /* NULL if it was not found */
	bool unsure; /* that may be another file than the one that ran */
	bool misplaced; /* one of its mappings does not fit its segments */
	bool is_fixed; /* it is linked for one address */
	bool native; /* x86-64 code that can be decoded */
	bool is_library;
	bool divided; /* see strays.h */
	u64 entry;
	const u8 *bytes;
	GArray *segments;
	struct segment text; /* the first of those that can be decoded, for quick reading */
	bool debug_sought;
	Elf *debug;
	char *elf_path; /* where those two were found; NULL for a copy in memory */
	char *debug_path;
	char *source_problem; /* see dwarf_file.h */
	bool lines_sought;
	bool lines_found;
	struct sparse code; /* the kernel's or a JIT's, as far as it was copied from memory */
	bool code_replaced; /* by the last piece that was added */
	struct segment unsure_code; /* these two: see kernel_changes.h */
	GHashTable *patched;

	struct arena arena;
	GArray *parts; /* what unskew_binary_own() was given */
	struct functions *functions;
	struct linkage *linkage;
	struct cfi *cfi;
	GHashTable *jit_tables; /* unwind_table.c, as the last */
	struct sframe *sframe;
	struct go_table *go_table;
	GTree *orc;
	struct reference_index *references[2];
	GHashTable *import_entrances; /* callers.c */
	GArray *pointer_calls; /* call_sites.c */
	struct startup *startup;
	GHashTable *frame_states;
	struct source *source;
	struct kernel_file *kernel_file;
	GHashTable *sites;
	GPtrArray *former_sites;
	GHashTable *rules;
	GHashTable *expressions;
	u32 code_version; /* counts the pieces of code that have been added */
	u64 samples_cut; /* stacks that ended here for want of the file */
	u64 spans_cut; /* and stretches of a trace */
	u64 samples_differing; /* samples whose own copy of the code is not this binary's */
	GHashTable *relocated; /* see code_match.c */
};

struct binary *unskew_binary_new(enum binary_kind kind, const char *path, struct locator *locator);
void unskew_binary_free(struct binary *binary);
/* Has @data released with the binary, latest first, and returns it. */
void *unskew_binary_own_part(struct binary *binary, void *data, GDestroyNotify release);
#define unskew_binary_own(binary, data, release) \
	unskew_binary_own_part(binary, data, (GDestroyNotify)(release))
/* Makes @elf, which may be NULL, its file, and ends the search for one. */
void unskew_binary_take(struct binary *binary, Elf *elf);
/* Looks for the file, once. */
bool unskew_binary_load(struct binary *binary);
/* The separate debug file, or NULL. */
Elf *unskew_binary_debug(struct binary *binary);
/* Copies code, and returns how many bytes there were at @vaddr. */
size_t unskew_binary_read(const struct binary *binary, u64 vaddr, u8 *buffer, size_t size);
void unskew_binary_add_code(struct binary *binary, const struct code_record *code);

/*
 * The same without a copy, where that can be done. Else it fills @room, which has *@size bytes,
 * ends it with zeroes, and lowers *@size to what there was.
 */
static inline const u8 *binary_code(const struct binary *binary, u64 vaddr, u8 *room, size_t *size)
{
	u64 at = vaddr - binary->text.vaddr;

	if (G_LIKELY(at < binary->text.size && binary->text.size - at >= *size))
		return binary->bytes + binary->text.offset + at;
	memset(room, 0, *size);
	*size = unskew_binary_read(binary, vaddr, room, *size);
	return room;
}

#endif
