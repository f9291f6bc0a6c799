// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Codes a word of a register or a stack. Most have been seen before, so each is spelt out once and
 * then named by a short number, which leaves zstd a fraction of the bytes to search.
 */
#include "capture/usk/usk_codec.h"

#define KIND_BITS 2
#define SMALL_LIMIT 4096U
#define RECENT_LIMIT 32U
#define NEAR_LIMIT (1ULL << 32)

/* In the low bits of a word's number. */
enum word_kind {
	WORD_SMALL, /* the rest is the value */
	WORD_KNOWN, /* the rest is its place in the dictionary */
	WORD_RECENT, /* the rest counts back from the newest place */
	WORD_NEW, /* the rest is an enum spelling */
};

enum spelling {
	SPELT_WHOLE,
	SPELT_FROM_OLD,
	SPELT_FROM_LAST,
};

/* Neither a pointer nor a small number: a hash, a float or text, which seldom stays for long. */
static bool is_wide(u64 word)
{
	return (word + (1ULL << 47)) >> 48;
}

static u64 distance(u64 a, u64 b)
{
	return MIN(a - b, b - a);
}

static u16 *place_hint(struct usk_codec *codec, u64 word)
{
	return &codec->dictionary->hints[word * GOLDEN_RATIO >> (64 - USK_HINT_BITS)];
}

static inline __attribute__((always_inline)) u64 choose_number(struct usk_codec *codec, u64 word,
							       u64 old)
{
	const struct usk_history *history = &codec->history;
	enum spelling spelling = SPELT_FROM_LAST;
	u16 place, age;

	if (word < SMALL_LIMIT)
		return word << KIND_BITS | WORD_SMALL;
	place = *place_hint(codec, word);
	age = history->nr_words - 1 - place;
	if (place < history->nr_words && codec->dictionary->words[place] == word)
		return is_wide(word) && age < RECENT_LIMIT ? age << KIND_BITS | WORD_RECENT :
							     place << KIND_BITS | WORD_KNOWN;

	*place_hint(codec, word) = history->nr_words;
	if (distance(word, old) <= distance(word, history->last_word))
		spelling = SPELT_FROM_OLD;
	if (is_wide(word) &&
	    MIN(distance(word, old), distance(word, history->last_word)) >= NEAR_LIMIT)
		spelling = SPELT_WHOLE;
	return spelling << KIND_BITS | WORD_NEW;
}

static inline __attribute__((always_inline)) u64 code_new_word(struct usk_codec *codec,
							       u64 spelling, u64 word, u64 old)
{
	struct usk_history *history = &codec->history;

	code_require(codec, spelling <= SPELT_FROM_LAST);
	if (spelling != SPELT_WHOLE) {
		word = code_side_delta(codec, SIDE_STEPS, word,
				       spelling == SPELT_FROM_OLD ? old : history->last_word);
	} else if (codec->writing) {
		usk_buffer_add(&codec->side_out[SIDE_WORDS], &word, sizeof(word));
	} else {
		word = cursor_u64(&codec->side_in[SIDE_WORDS]);
		code_require(codec, !codec->side_in[SIDE_WORDS].overrun);
	}
	if (!is_wide(word))
		history->last_word = word;
	codec->dictionary->words[(u16)history->nr_words++] = word;
	return word;
}

/* A number has at most 18 bits, and so needs less room at @out than its word has. */
static inline __attribute__((always_inline)) u8 *put_word(struct usk_codec *codec, u8 *out,
							  void *known, const void *now)
{
	u64 word = load_u64(now), old = load_u64(known);
	u64 number = choose_number(codec, word, old);

	if (number % BIT(KIND_BITS) == WORD_NEW)
		code_new_word(codec, number >> KIND_BITS, word, old);
	memcpy(known, &word, sizeof(word));
	return put_varint(out, number);
}

void unskew_usk_write_words(struct usk_codec *codec, u8 *known, const u8 *now, size_t size)
{
	u8 *out = usk_buffer_reserve(&codec->out, size);

	for (size_t at = 0; at < size; at += sizeof(u64))
		out = put_word(codec, out, known + at, now + at);
	codec->out.size = out - codec->out.data;
}

void unskew_usk_write_regs(struct usk_codec *codec, u64 *known, const u64 *now, u32 changed)
{
	u8 *out = usk_buffer_reserve(&codec->out, (size_t)NR_REGS * USK_MAX_VARINT);

	for (; changed; changed &= changed - 1) {
		int reg = __builtin_ctz(changed);

		if (reg == REG_SP)
			out = put_varint(out, zigzag(now[reg] - known[reg]));
		else
			out = put_word(codec, out, &known[reg], &now[reg]);
		known[reg] = now[reg];
	}
	codec->out.size = out - codec->out.data;
}

u64 unskew_usk_read_word(struct usk_codec *codec, u64 old)
{
	u64 number = cursor_varint(&codec->in);
	enum word_kind kind = number % BIT(KIND_BITS);
	u64 rest = number >> KIND_BITS, nr = codec->history.nr_words;

	if (kind == WORD_SMALL)
		return rest;
	if (kind == WORD_NEW)
		return code_new_word(codec, rest, 0, old);
	if (!code_require(codec, rest < MIN(nr, USK_DICTIONARY_SIZE)))
		return 0;
	return codec->dictionary->words[kind == WORD_KNOWN ? rest : (u16)(nr - 1 - rest)];
}
