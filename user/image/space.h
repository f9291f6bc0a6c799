/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An address space: which binary lies where. */
#ifndef UNSKEW_IMAGE_SPACE_H
#define UNSKEW_IMAGE_SPACE_H

#include "image/function.h"

#define SITE_CACHE_BITS 15

struct mapping {
	u64 start;
	u64 end;
	u64 offset;
	struct binary *binary;
	s32 step; /* in pages: how much further from its offset it lies than the file's mapping below */
	u32 losses : 31; /* of mapping records, before this one */
	u32 corrected : 1; /* it is from a sample's copy of the code, not from a record */
};

/* One for all spaces. It stands in front of the search for a mapping and a site. */
struct site_cache {
	struct cached_site {
		u64 address;
		u64 tag;
		struct site *site;
	} entries[1 << SITE_CACHE_BITS];
	u64 last_version;
	u64 mapping_bytes; /* of all spaces together */
	u32 losses; /* how often mapping records have been lost so far */
};

struct space {
	GPtrArray *mappings; /* in runs, none of them empty; sorted, and without overlaps */
	u64 code_size; /* of all that has been mapped, which is a rough measure of what is */
	u64 version; /* changes with the mappings, and is never the same in two spaces */
	struct site_cache *cache;
	const struct space *kernel;
	struct binary *jit; /* all of its JIT code, or NULL */
	GHashTable *callers; /* see callers.c; dropped when the mappings change */
	GHashTable *searches; /* these two likewise; see correction.c */
	GHashTable *corrections;
	bool corrected; /* it is one of those corrections */
};

/* A new space, with @parent's mappings and JIT code unless that is NULL. Spaces are counted. */
struct space *unskew_space_new(struct site_cache *cache, const struct space *kernel,
			       const struct space *parent);
struct space *unskew_space_get(struct space *space);
void unskew_space_put(struct space *space);
/* Replaces whatever was there. */
void unskew_space_map(struct space *space, const struct mapping *mapping);
const struct mapping *unskew_space_mapping(const struct space *space, u64 address);
/* The first of its own, not the kernel's, that ends behind @address; or NULL. */
const struct mapping *unskew_space_mapping_from(const struct space *space, u64 address);
/* Finds the run-time @address of a place in a binary. Returns false if it is not mapped. */
bool unskew_space_address_of(const struct space *space, const struct binary *binary, u64 vaddr,
			     u64 *address);
/* What to add to an address in the binary to get a run-time address. */
u64 unskew_mapping_bias(const struct mapping *mapping);
/* Whether the binary has a segment that a loader would map in this way. */
bool unskew_mapping_fits(const struct mapping *mapping);

#define for_each_mapping(space, each)                                                \
	for (const struct mapping *each = unskew_space_mapping_from(space, 0); each; \
	     each = unskew_space_mapping_from(space, each->end))

#endif
