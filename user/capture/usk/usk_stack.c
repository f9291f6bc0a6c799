// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Codes a stack copy as the words that differ from what the thread's earlier samples showed at the
 * same addresses. Both directions patch that memory in place, so the cost follows the change.
 */
#include "capture/usk/usk_codec.h"

#define WORD sizeof(u64)
#define WINDOW_SLACK (2 * CAPTURE_PAGE_SIZE)
#define COMPARE_BLOCK 64
#define REST_STEP 256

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

/* The last word of a copy may be a part of one. */
static bool word_differs(const u8 *a, const u8 *b, u32 at, u32 size)
{
	if (size - at >= WORD)
		return load_u64(a + at) != load_u64(b + at);
	return memcmp(a + at, b + at, size - at);
}

static size_t skip_same(const u8 *a, const u8 *b, size_t at, size_t size)
{
	while (at + COMPARE_BLOCK <= size) {
#pragma GCC unroll 8
		for (size_t i = 0; i < COMPARE_BLOCK; i += WORD)
			if (load_u64(a + at + i) != load_u64(b + at + i))
				return at + i;
		at += COMPARE_BLOCK;
		/* Past the frames that are in use, all the rest is usually the same. */
		if (at % REST_STEP < COMPARE_BLOCK && !memcmp(a + at, b + at, size - at))
			return size;
	}
	while (at < size && !word_differs(a, b, at, size))
		at += WORD;
	return at;
}

/* The bytes of a last word that is not whole. */
static void code_tail(struct usk_codec *codec, u8 *known, const u8 *now, size_t size)
{
	for (size_t at = size / WORD * WORD; at < size && !codec->in.overrun; at++)
		known[at] = code_bounded(codec, now[at], UINT8_MAX);
}

/* Runs of: a count of words, the words to skip before them, and the words. A count of 0 ends. */
static void write_changes(struct usk_codec *codec, u8 *known, const u8 *now, size_t size)
{
	size_t whole = size / WORD * WORD;

	for (size_t at, end = 0; (at = skip_same(known, now, end, size)) < size;) {
		size_t skipped = at - end;

		for (end = at + WORD; end < whole && load_u64(known + end) != load_u64(now + end);)
			end += WORD;
		if (end == whole && whole < size && word_differs(known, now, end, size))
			end += WORD;
		usk_buffer_add_number(&codec->out, (end - at) / WORD);
		usk_buffer_add_number(&codec->out, skipped / WORD);
		unskew_usk_write_words(codec, known + at, now + at, MIN(end, whole) - at);
		if (end > whole)
			code_tail(codec, known, now, size);
	}
	code_number(codec, 0);
}

static void read_run(struct usk_codec *codec, u8 *known, u32 size)
{
	for (u32 at = 0; size - at >= WORD && !codec->in.overrun; at += WORD) {
		u64 word = unskew_usk_read_word(codec, load_u64(known + at));

		memcpy(known + at, &word, WORD);
	}
	code_tail(codec, known, known, size);
}

static void read_changes(struct usk_codec *codec, u8 *known, u32 size)
{
	const u32 words = (size + WORD - 1) / WORD;
	u32 word = 0, count;

	while ((count = code_bounded(codec, 0, words - word))) {
		u8 *run;

		word += code_bounded(codec, 0, words - word - count);
		run = known + word * WORD;
		read_run(codec, run, MIN(count * WORD, size - word * WORD));
		word += count;
	}
}

void unskew_usk_code_stack_flags(struct usk_codec *codec, struct stack_copy *copy)
{
	u32 flags = copy->reaches_top ? STACK_REACHES_TOP : 0;
	u64 holes = 0;

	for (size_t i = 0; i < ARRAY_SIZE(copy->holes); i++)
		holes |= copy->holes[i];
	flags = code_number(codec, flags | (holes ? STACK_HAS_HOLES : 0));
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
