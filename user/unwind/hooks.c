// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/hooks.h"
#include "unwind/kernel_names.h"
#include "unwind/memory.h"

/* The page of uprobes has its trampoline in the first slot, and single steps in the others. */
#define UPROBES_PAGE "[uprobes]"
#define UPROBE_SLOT_SIZE 128

enum hook_kind unskew_trampoline_around(const struct site *site)
{
	if (!site)
		return NO_HOOK;
	if (site->binary->kind != BINARY_KERNEL)
		return !strcmp(site->binary->path, UPROBES_PAGE) &&
				       site->vaddr % CAPTURE_PAGE_SIZE < UPROBE_SLOT_SIZE ?
			       HOOK_URETPROBE :
			       NO_HOOK;
	if (site_has_role(site, ROLE_GRAPH_TRAMPOLINE))
		return HOOK_GRAPH;
	return site_has_role(site, ROLE_RETHOOK_TRAMPOLINE) ? HOOK_RETHOOK : NO_HOOK;
}

enum hook_kind unskew_trampoline_at(const struct space *space, u64 address)
{
	const struct site *site = space_site(space, address, false);
	enum hook_kind kind = unskew_trampoline_around(site);

	if (kind == HOOK_URETPROBE)
		return address % CAPTURE_PAGE_SIZE ? NO_HOOK : kind;
	return kind != NO_HOOK && site_starts_function(site) ? kind : NO_HOOK;
}

/* A tail call hooks the slot once more, and then keeps only the trampoline that it found there. */
static u64 replaced_by(const struct sample *sample, const struct space *space, enum hook_kind kind,
		       u64 slot)
{
	for (u32 i = 0; i < sample->hooks.nr; i++) {
		const struct hook *hook = &sample->hooks.list[i];

		if (hook->slot == slot && hook->kind == kind &&
		    unskew_trampoline_at(space, hook->address) != kind)
			return hook->address;
	}
	return 0;
}

u64 unskew_hooked_address(const struct sample *sample, const struct space *space,
			  enum hook_kind kind, u64 slot)
{
	/* Two tracers may have hooked one return. */
	for (int i = 0; i < NR_HOOK_KINDS; i++) {
		u64 address = replaced_by(sample, space, kind, slot);

		kind = unskew_trampoline_at(space, address);
		if (kind == NO_HOOK)
			return address;
	}
	return 0;
}

static u64 real_word(const struct sample *sample, const struct space *space, u64 slot, u64 word)
{
	enum hook_kind kind = unskew_trampoline_at(space, word);

	return (kind == NO_HOOK ? 0 : unskew_hooked_address(sample, space, kind, slot)) ?: word;
}

static void *duplicate(struct unhooked *room, const void *data, size_t size)
{
	void *copy = g_memdup2(data, size);

	g_ptr_array_add(room->memory, copy);
	return copy;
}

static void unhook_stack(struct unhooked *room, const struct space *space, struct stack_copy *copy)
{
	const struct hooks *hooks = &room->sample.hooks;
	u8 *data = NULL;

	for (u32 i = 0; i < hooks->nr; i++) {
		u64 slot = hooks->list[i].slot, word;

		if (stack_copy_read(copy, slot, &word))
			continue;
		word = real_word(&room->sample, space, slot, word);
		data = data ?: duplicate(room, copy->data, copy->size);
		memcpy(data + (slot - copy->base), &word, sizeof(word));
		copy->data = data;
	}
}

static void unhook_chain(struct unhooked *room, const struct space *space, struct chain *chain)
{
	struct chain_link *links = duplicate(room, chain->links, chain->nr * sizeof(*links));

	for (u32 i = 0; i < chain->nr; i++)
		if (!(links[i].flags & LINK_INTERRUPTED))
			links[i].ip = real_word(&room->sample, space, links[i].sp - 8, links[i].ip);
	chain->links = links;
}

const struct sample *unskew_unhook(struct unhooked *room, const struct sample *sample,
				   const struct space *space)
{
	struct sample *own = &room->sample;
	struct stack_copy *inner = &own->kernel_stack;

	if (G_LIKELY(!sample->hooks.nr && !sample->outer_stacks[0].size))
		return sample;
	if (!room->memory)
		room->memory = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_set_size(room->memory, 0);
	*own = *sample;
	unhook_stack(room, space, &own->user_stack);
	unhook_stack(room, space, inner);
	for (u32 i = 0; i < MAX_OUTER_STACKS && own->outer_stacks[i].size; i++) {
		unhook_stack(room, space, &own->outer_stacks[i]);
		inner->outer = &own->outer_stacks[i];
		inner = &own->outer_stacks[i];
	}
	if (sample->hooks.nr) {
		unhook_chain(room, space, &own->chains[CHAIN_USER_FP]);
		unhook_chain(room, space, &own->chains[CHAIN_KERNEL_FP]);
	}
	return own;
}

void unskew_unhooked_clear(struct unhooked *room)
{
	g_clear_pointer(&room->memory, g_ptr_array_unref);
}
