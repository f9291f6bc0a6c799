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

static u64 choose_number(struct usk_codec *codec, u64 word, u64 old)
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

static u64 code_new_word(struct usk_codec *codec, u64 spelling, u64 word, u64 old)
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

u64 unskew_usk_code_word(struct usk_codec *codec, u64 word, u64 old)
{
	u64 number = code_number(codec, codec->writing ? choose_number(codec, word, old) : 0);
	enum word_kind kind = number % BIT(KIND_BITS);
	u64 rest = number >> KIND_BITS, nr = codec->history.nr_words;

	if (kind == WORD_SMALL)
		return rest;
	if (kind == WORD_NEW)
		return code_new_word(codec, rest, word, old);
	if (!code_require(codec, rest < MIN(nr, USK_DICTIONARY_SIZE)))
		return 0;
	return codec->dictionary->words[kind == WORD_KNOWN ? rest : (u16)(nr - 1 - rest)];
}
