// SPDX-License-Identifier: GPL-2.0-or-later
#include "x86/frame_rule.h"
#include "x86/frame_state.h"

#define STATE_HEAD offsetof(struct frame_state, emulation)

/* Each word is weighed by itself, so that no product waits for another. */
static guint hash_emulation(const void *emulation)
{
	size_t size = emulation_size(emulation);
	u64 hash = 0, weight = GOLDEN_RATIO;

	for (size_t at = 0; at + sizeof(u64) <= size; at += sizeof(u64), weight += 2 * GOLDEN_RATIO)
		hash += load_u64((const u8 *)emulation + at) * (weight ^ weight >> 31);
	return hash ^ hash >> 32;
}

static gboolean same_emulation(const void *a, const void *b)
{
	return emulation_size(a) == emulation_size(b) && !memcmp(a, b, emulation_size(a));
}

const struct frame_state *unskew_frame_state(struct binary *binary,
					     const struct emulation *emulation)
{
	struct frame_state *state;
	u8 *known;

	if (!binary->frame_states)
		binary->frame_states =
			unskew_binary_own(binary, g_hash_table_new(hash_emulation, same_emulation),
					  g_hash_table_unref);
	known = g_hash_table_lookup(binary->frame_states, emulation);
	if (known)
		return (const void *)(known - STATE_HEAD);
	state = unskew_arena_alloc(&binary->arena, STATE_HEAD + emulation_size(emulation));
	state->live = unskew_emulation_live(emulation);
	state->is_lost = !emulation->switched && !unskew_frame_has_cfa(emulation);
	emulation_copy(&state->emulation, emulation);
	g_hash_table_add(binary->frame_states, &state->emulation);
	return state;
}
