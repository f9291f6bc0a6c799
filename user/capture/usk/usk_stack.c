// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Codes a stack copy as the words that differ from what the thread's earlier samples showed at the
 * same addresses. Both directions patch that memory in place, so the cost follows the change.
 */
#include "capture/usk/usk_codec.h"

#define WORD sizeof(u64)
#define WINDOW_SLACK (2 * CAPTURE_PAGE_SIZE)
#define COMPARE_BLOCK 256

enum stack_flag {
	STACK_REACHES_TOP = 1 << 0,
	STACK_HAS_HOLES = 1 << 1,
};

/* Addresses may wrap, so all is done with offsets from a start. */
static bool window_holds(const struct usk_window *window, u64 base, u64 size)
{
	return size <= window->size && base - window->start <= window->size - size;
}

static void keep_overlap(struct usk_window *to, const struct usk_window *from)
{
	u64 ahead = from->start - to->start, behind = to->start - from->start;

	if (!from->size)
		return;
	if (ahead < to->size)
		memcpy(to->bytes + ahead, from->bytes, MIN(from->size, to->size - ahead));
	else if (behind < from->size)
		memcpy(to->bytes, from->bytes + behind, MIN(to->size, from->size - behind));
}

static bool move_window(struct usk_codec *codec, struct usk_window *window, u64 base, u64 size)
{
	struct usk_window moved = { .start = base - WINDOW_SLACK, .size = size + 2 * WINDOW_SLACK };

	codec->history.window_bytes += moved.size - window->size;
	if (!code_within(codec, codec->history.window_bytes, USK_MAX_WINDOW_BYTES,
			 "bytes of stack in a chunk"))
		return false;
	moved.bytes = g_malloc0(moved.size);
	keep_overlap(&moved, window);
	g_free(window->bytes);
	*window = moved;
	return true;
}

static bool word_differs(const u8 *a, const u8 *b, u32 at, u32 size)
{
	if (size - at >= WORD)
		return load_u64(a + at) != load_u64(b + at);
	return memcmp(a + at, b + at, size - at);
}

static u32 skip_same(const u8 *a, const u8 *b, u32 at, u32 size)
{
	while (at < size && !word_differs(a, b, at, size)) {
		at += WORD;
		/* Past the frames that are in use, all the rest is usually the same. */
		if (!(at % COMPARE_BLOCK) && at < size && !memcmp(a + at, b + at, size - at))
			return size;
	}
	return at;
}

/* Updates @size bytes of @known; when writing, to those of @now. */
static void code_run(struct usk_codec *codec, u8 *known, const u8 *now, u32 size)
{
	u32 at = 0;

	for (; size - at >= WORD && !codec->in.overrun; at += WORD) {
		u64 word = unskew_usk_code_word(codec, load_u64(now + at), load_u64(known + at));

		memcpy(known + at, &word, WORD);
	}
	for (; at < size && !codec->in.overrun; at++)
		known[at] = code_bounded(codec, now[at], UINT8_MAX);
}

/* Runs of: a count of words, the words to skip before them, and the words. A count of 0 ends. */
static void write_changes(struct usk_codec *codec, u8 *known, const u8 *now, u32 size)
{
	u32 end = 0;

	for (u32 at = skip_same(known, now, 0, size); at < size;
	     at = skip_same(known, now, end, size)) {
		u32 skipped = at - end;

		for (end = at + WORD; end < size && word_differs(known, now, end, size);)
			end += WORD;
		code_number(codec, (end - at) / WORD);
		code_number(codec, skipped / WORD);
		code_run(codec, known + at, now + at, MIN(end, size) - at);
	}
	code_number(codec, 0);
}

static void read_changes(struct usk_codec *codec, u8 *known, u32 size)
{
	const u32 words = (size + WORD - 1) / WORD;
	u32 word = 0, count;

	while ((count = code_bounded(codec, 0, words - word))) {
		u8 *run;

		word += code_bounded(codec, 0, words - word - count);
		run = known + word * WORD;
		code_run(codec, run, run, MIN(count * WORD, size - word * WORD));
		word += count;
	}
}

void unskew_usk_code_stack_flags(struct usk_codec *codec, struct stack_copy *copy)
{
	u32 flags = copy->reaches_top ? STACK_REACHES_TOP : 0;

	for (size_t i = 0; i < ARRAY_SIZE(copy->holes); i++)
		flags |= copy->holes[i] ? STACK_HAS_HOLES : 0;
	flags = code_number(codec, flags);
	copy->reaches_top = flags & STACK_REACHES_TOP;
	for (size_t i = 0; i < ARRAY_SIZE(copy->holes) && flags & STACK_HAS_HOLES; i++)
		copy->holes[i] = code_number(codec, copy->holes[i]);
}

void unskew_usk_code_stack(struct usk_codec *codec, struct usk_window *window, u64 sp,
			   struct stack_copy *copy)
{
	u64 size = copy->size;
	u8 *known;

	unskew_usk_code_stack_flags(codec, copy);
	copy->base = code_delta(codec, copy->base, sp);
	/* Either the top or the size limit stays the same from one sample to the next. */
	if (copy->reaches_top)
		size = code_delta(codec, size, window->last_end - copy->base);
	else
		size = code_number(codec, size);
	if (!code_require(codec, size) ||
	    !code_within(codec, size, MAX_STACK_COPY, "bytes in a stack copy"))
		return;
	if (!window_holds(window, copy->base, size) &&
	    !move_window(codec, window, copy->base, size))
		return;

	window->last_end = copy->base + size;
	known = window->bytes + (copy->base - window->start);
	if (codec->writing)
		write_changes(codec, known, copy->data, size);
	else
		read_changes(codec, known, size);
	copy->size = size;
	copy->data = known;
}
