/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A binary's functions: from its symbols, and where it is stripped, from its FDEs. */
#ifndef UNSKEW_IMAGE_FUNCTION_H
#define UNSKEW_IMAGE_FUNCTION_H

#include "image/binary.h"

struct function {
	u64 start;
	u64 end;
	struct binary *binary;
	const char *symbol; /* NULL if it has none */
	const char *module; /* "[name]" for a kernel module's */
	struct binary *origin; /* and what stands for that module's file, if it is known */
	const struct jit_load *load; /* for one from a jitdump file */
	char *name; /* demangled, on first use */
	int rank; /* of the symbol among its aliases */
	bool sized; /* else it is taken to run on to the next one */
	bool is_plt;
	bool rewritten; /* its code is no longer all that of @load */
	u8 go_flags; /* see go_table.h; 0 for all but Go code */
	u8 kernel_role; /* 0 until unwind/kernel_names.c has looked at it */
	/* What has been found out about it, in the file of each name. */
	bool jumps_indirectly; /* calls.c */
	GArray *rows; /* unwind_table.c */
	GArray *exits; /* calls.c */
	GPtrArray *jumpers; /* jumps.c */
	GArray *calls; /* call_sites.c */
	struct entrances *entrances; /* callers.c */
	struct frames *frames; /* explore.c */
};

struct functions {
	GPtrArray *sorted; /* by address, without overlaps */
	GArray *starts; /* of those, side by side for the search */
	GPtrArray *blocks; /* the memory of all there have been: sites still point to them */
	struct function *last_found; /* questions come in runs */
	guint left_in_block;
	GStringChunk *strings;
};

struct functions *unskew_functions_of(struct binary *binary);
struct function *unskew_function_search(struct binary *binary, u64 vaddr);

/* The function that holds @vaddr, or NULL. */
static inline struct function *unskew_function_at(struct binary *binary, u64 vaddr)
{
	struct function *last = binary->functions ? binary->functions->last_found : NULL;

	return last && last->start <= vaddr && vaddr < last->end ?
		       last :
		       unskew_function_search(binary, vaddr);
}

struct function *unskew_function_starting_at(struct binary *binary, u64 vaddr);
/* The first that starts after @vaddr. */
struct function *unskew_function_after(struct binary *binary, u64 vaddr);
const char *unskew_function_name(struct function *function);
/* Returns NULL for a name that is not mangled. */
char *unskew_demangle(const char *symbol);

/* For the sources of symbols. @symbol has to last. It is found only after unskew_functions_sort(). */
struct function *unskew_functions_add(struct binary *binary, u64 start, u64 size,
				      const char *symbol);
void unskew_functions_sort(struct binary *binary);
/* These two keep the order. The place of the new one has to be free. */
struct function *unskew_functions_insert(struct binary *binary, u64 start, u64 size,
					 const char *symbol);
/* One that starts before @start ends there. The others become those of @heir, unless it is NULL. */
void unskew_functions_remove(struct binary *binary, u64 start, u64 end, struct binary *heir);

/* The part of a function that the compiler has moved out of line: "f.cold" or "f.cold.1". */
static inline bool function_is_cold(const struct function *function)
{
	const char *rest = function->go_flags ? NULL : function->symbol;

	while (rest && (rest = strstr(rest, ".cold"))) {
		rest += strlen(".cold");
		if (!*rest || *rest == '.')
			return true;
	}
	return false;
}

#endif
