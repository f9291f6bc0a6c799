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
	u64 got_start; /* the slots that are no data lie in between; the end is 0 if there are none */
	u64 got_end;
	GHashTable *slots_by_name; /* these three are made on first use */
	GHashTable *slots_by_resolver;
	GArray *names; /* the exports, by vaddr */
	GArray *hooks; /* the vaddrs in .init_array and .fini_array */
};

const struct linkage *unskew_linkage_of(struct binary *binary);
/* The vaddrs of the slots that get a symbol's address, or a resolver's choice; NULL if none does. */
const GArray *unskew_linkage_slots_of(struct binary *binary, const char *name);
const GArray *unskew_linkage_resolved_by(struct binary *binary, u64 resolver);
/* The names under which @vaddr is exported. */
GPtrArray *unskew_linkage_names_of(struct binary *binary, u64 vaddr);

static inline bool linkage_is_resolver(struct binary *binary, u64 vaddr)
{
	return g_hash_table_contains(unskew_linkage_of(binary)->resolvers, GSIZE_TO_POINTER(vaddr));
}

static inline const struct slot *linkage_slot(struct binary *binary, u64 vaddr)
{
	return g_hash_table_lookup(unskew_linkage_of(binary)->slots, GSIZE_TO_POINTER(vaddr));
}

#endif
