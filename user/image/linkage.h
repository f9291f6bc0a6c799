/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the dynamic linker sees of a binary: its exports, and the slots that it fills. */
#ifndef UNSKEW_IMAGE_LINKAGE_H
#define UNSKEW_IMAGE_LINKAGE_H

#include "image/binary.h"

struct slot {
	const char *name; /* the symbol whose address it gets; else */
	u64 resolver; /* the IFUNC resolver that picks it */
	bool is_data; /* a pointer that the program holds, and not a GOT entry */
};

struct linkage {
	GHashTable *slots; /* struct slot by vaddr */
	GHashTable *exports; /* by name, a GArray of the vaddr of each version */
	GHashTable *resolvers; /* a set of vaddrs */
	GArray *pointers; /* the vaddrs that relative relocations store */
	GArray *hooks; /* the vaddrs in .init_array and .fini_array */
};

const struct linkage *unskew_linkage_of(struct binary *binary);

static inline const struct slot *linkage_slot(struct binary *binary, u64 vaddr)
{
	return g_hash_table_lookup(unskew_linkage_of(binary)->slots, GSIZE_TO_POINTER(vaddr));
}

#endif
