/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A tracer hooks a return by putting the address of its trampoline on the stack. This undoes that. */
#ifndef UNSKEW_UNWIND_HOOKS_H
#define UNSKEW_UNWIND_HOOKS_H

#include "unwind/evidence.h"

#define NO_HOOK NR_HOOK_KINDS

/* Holds a sample as the unwinders need it. It starts as zeroes. */
struct unhooked {
	struct sample sample;
	GPtrArray *memory;
};

/*
 * Returns @sample with the real return addresses in its stacks and walks of frame pointers, and with
 * its kernel stacks linked. The result lasts until the next call.
 */
const struct sample *unskew_unhook(struct unhooked *room, const struct sample *sample,
				   const struct space *space);
void unskew_unhooked_clear(struct unhooked *room);
/* The kind of trampoline that @site, which may be NULL, is a part of; or NO_HOOK. */
enum hook_kind unskew_trampoline_around(const struct site *site);
/* The kind of trampoline that starts at @address, or NO_HOOK. */
enum hook_kind unskew_trampoline_at(const struct space *space, u64 address);
/* The return address that a trampoline of @kind has replaced in @slot, or 0. */
u64 unskew_hooked_address(const struct sample *sample, const struct space *space,
			  enum hook_kind kind, u64 slot);

#endif
