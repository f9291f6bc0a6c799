/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the dynamic linker sees of a binary: its exports, and the slots that it fills. */
#ifndef UNSKEW_IMAGE_LINKAGE_H
#define UNSKEW_IMAGE_LINKAGE_H

#include "base/job.h"
#include "image/binary.h"

struct slot {
	u64 vaddr;
	const char *name; /* the symbol whose address it gets; else */
	u64 resolver; /* the IFUNC resolver that picks it */
	const struct slot *next; /* that gets the same */
	bool is_data; /* a pointer that the program holds, and not a GOT entry */
};

struct exported {
	u64 vaddr;
	const char *name;
	const struct exported *next; /* another version of that name */
};

struct linkage {
	GArray *slots;
	GArray *exports;
	GHashTable *resolvers; /* a set of vaddrs */
	GArray *pointers; /* the vaddrs that relative relocations store */
	GArray *hooks; /* the vaddrs in .init_array and .fini_array */
	u64 got_start; /* the slots that are no data lie in between; the end is 0 if there are none */
	u64 got_end;
	/* Each of these is made on first use. */
	struct keyed *slots_by_vaddr;
	struct keyed *exports_by_vaddr;
	GHashTable *slots_by_name;
	GHashTable *slots_by_resolver;
	GHashTable *exports_by_name;
	/* See unskew_linkage_start(). libelf has no locks, so the job has a handle of its own. */
	struct job job;
	Elf *own_elf;
	bool is_pending;
};

/* Offers the reading of a large file to the second core. The first question waits for it. */
void unskew_linkage_start(struct binary *binary);
const struct linkage *unskew_linkage_of(struct binary *binary);
const struct slot *unskew_linkage_slot(struct binary *binary, u64 vaddr);
/* These three return the first of a list, or NULL. */
const struct exported *unskew_linkage_export(struct binary *binary, const char *name);
const struct slot *unskew_linkage_import(struct binary *binary, const char *name);
const struct slot *unskew_linkage_resolved_by(struct binary *binary, u64 resolver);
/* The names under which @vaddr is exported. */
GPtrArray *unskew_linkage_names_of(struct binary *binary, u64 vaddr);

static inline bool linkage_is_resolver(struct binary *binary, u64 vaddr)
{
	return g_hash_table_contains(unskew_linkage_of(binary)->resolvers, GSIZE_TO_POINTER(vaddr));
}

#endif
