/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_CAPTURE_USK_USK_CODEC_H
#define UNSKEW_CAPTURE_USK_USK_CODEC_H

/*
 * Each field of the format is described once, for both directions. A code_*() call writes the value
 * that it is given, or ignores it and reads one; either way it returns the field's value.
 */
#include "capture/cursor.h"
#include "capture/info.h"

#define USK_MAX_VARINT 10
#define USK_MAX_THREADS 65536U
#define USK_MAX_WINDOW_BYTES (128U << 20)
#define USK_MAX_LINKS 65536U
#define USK_MAX_BRANCHES 1024U
#define USK_DICTIONARY_SIZE (UINT16_MAX + 1U)
#define USK_HINT_BITS 16
#define USK_KNOWN_LINES 65536U

/* Noisy fields are kept apart from the records, whose repeats they would break up. */
enum usk_side {
	SIDE_CLOCKS,
	SIDE_STEPS, /* new words that are near a known one */
	SIDE_WORDS, /* the other new words */
	NR_SIDES,
};

struct usk_buffer {
	u8 *data;
	size_t size;
	size_t capacity;
};

/* The stack memory that a thread's earlier samples in the chunk have shown. */
struct usk_window {
	u64 start;
	u64 size;
	u8 *bytes;
	u64 last_end; /* of the last copy */
};

struct usk_thread {
	u64 period;
	u64 data_address;
	u32 pebs_valid;
	struct regs pmi;
	struct regs user;
	struct usk_window user_stack;
	struct usk_window kernel_stack;
};

struct usk_dictionary {
	u64 words[USK_DICTIONARY_SIZE]; /* the oldest is overwritten */
	u16 hints[1 << USK_HINT_BITS]; /* for the writer: where a word may be, by its hash */
};

/* All that a record is coded against. It starts afresh with each chunk. */
struct usk_history {
	GHashTable *threads; /* tid to struct usk_thread */
	u64 window_bytes;
	u64 time;
	u32 pid;
	u32 tid;
	u64 tsc;
	u64 tsc_time;
	u64 tsc_rate; /* ticks a nanosecond, times 2^24 */
	u64 nr_words; /* put in the dictionary */
	u64 last_word; /* the newest of them that is not wide */
};

struct usk_codec {
	bool writing;
	struct usk_buffer out;
	struct cursor in; /* its overrun flag marks any invalid field, in both directions */
	/* If that field was past one of the format's limits: the limit, and what it counts. */
	u64 limit;
	const char *limit_of;
	struct usk_buffer side_out[NR_SIDES];
	struct cursor side_in[NR_SIDES];
	struct usk_history history;
	struct usk_dictionary *dictionary;
	/* What a decoded record points to. */
	struct usk_buffer links[NR_CHAINS];
	struct usk_buffer branches;
	struct usk_buffer orc_entries;
	struct usk_buffer hooks;
	struct usk_buffer callchain;
	struct code_line lines[MAX_CODE_LINES];
	/* The code so far, by the low bits of its address; or NULL. Only this outlasts a chunk. */
	struct code_line *known_lines;
};

void unskew_usk_codec_init(struct usk_codec *codec, bool writing);
void unskew_usk_codec_restart(struct usk_codec *codec);
/* A writer then gives each line of code anew. A reader leaves out those that it no longer knows. */
void unskew_usk_codec_forget_code(struct usk_codec *codec);
void unskew_usk_codec_clear(struct usk_codec *codec);
/* When reading, @info must be freshly initialised, and @record zeroed but for its type. */
void unskew_usk_code_info(struct usk_codec *codec, struct capture_info *info);
void unskew_usk_code_record(struct usk_codec *codec, struct record *record);
void unskew_usk_code_sample(struct usk_codec *codec, u32 tid, u64 time, struct sample *sample);
void unskew_usk_code_stack_flags(struct usk_codec *codec, struct stack_copy *copy);
void unskew_usk_code_stack(struct usk_codec *codec, struct usk_window *window, u64 sp,
			   struct stack_copy *copy);
/* Writes the words in @size bytes of @now, and puts them in the place of the old ones in @known. */
void unskew_usk_write_words(struct usk_codec *codec, u8 *known, const u8 *now, size_t size);
/* The same for the registers in the mask @changed. SP is written as a difference. */
void unskew_usk_write_regs(struct usk_codec *codec, u64 *known, const u64 *now, u32 changed);
/* @old is what the register or the memory held before. */
u64 unskew_usk_read_word(struct usk_codec *codec, u64 old);

void unskew_usk_buffer_grow(struct usk_buffer *buffer, size_t size);

/* Returns room for @size more bytes, without counting them yet. */
static inline void *usk_buffer_reserve(struct usk_buffer *buffer, size_t size)
{
	if (G_UNLIKELY(size >= buffer->capacity - buffer->size))
		unskew_usk_buffer_grow(buffer, size);
	return buffer->data + buffer->size;
}

static inline void usk_buffer_add(struct usk_buffer *buffer, const void *bytes, size_t size)
{
	if (size)
		memcpy(usk_buffer_reserve(buffer, size), bytes, size);
	buffer->size += size;
}

/* Returns the number's end. */
static inline u8 *put_varint(u8 *at, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = value | 0x80;
	*at = value;
	return at + 1;
}

static inline void usk_buffer_add_number(struct usk_buffer *buffer, u64 value)
{
	size_t size = buffer->size;

	if (G_LIKELY(value < 0x80 && size < buffer->capacity)) {
		buffer->size = size + 1;
		buffer->data[size] = value;
	} else {
		u8 *end = put_varint(usk_buffer_reserve(buffer, USK_MAX_VARINT), value);

		buffer->size = end - buffer->data;
	}
}

static inline u64 cursor_varint(struct cursor *in)
{
	u64 value = 0;

	for (unsigned int shift = 0; in->left && shift < 64; shift += 7) {
		u8 byte = *in->at++;

		in->left--;
		value |= (u64)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	in->overrun = true;
	return 0;
}

static inline bool code_require(struct usk_codec *codec, bool condition)
{
	if (!condition)
		codec->in.overrun = true;
	return !codec->in.overrun;
}

static inline bool code_within(struct usk_codec *codec, u64 value, u64 limit, const char *of)
{
	if (value > limit && !codec->in.overrun) {
		codec->limit = limit;
		codec->limit_of = of;
	}
	return code_require(codec, value <= limit);
}

static inline u64 code_number(struct usk_codec *codec, u64 value)
{
	if (!codec->writing)
		return cursor_varint(&codec->in);
	usk_buffer_add_number(&codec->out, value);
	return value;
}

/* Gives 0 for a value past @max. */
static inline u64 code_bounded(struct usk_codec *codec, u64 value, u64 max)
{
	value = code_number(codec, value);
	return code_require(codec, value <= max) ? value : 0;
}

/* The same for a size or a count that the format limits. */
static inline u64 code_limited(struct usk_codec *codec, u64 value, u64 limit, const char *of)
{
	value = code_number(codec, value);
	return code_within(codec, value, limit, of) ? value : 0;
}

static inline u64 code_side_number(struct usk_codec *codec, enum usk_side side, u64 value)
{
	if (codec->writing) {
		usk_buffer_add_number(&codec->side_out[side], value);
		return value;
	}
	value = cursor_varint(&codec->side_in[side]);
	code_require(codec, !codec->side_in[side].overrun);
	return value;
}

static inline u64 zigzag(u64 delta)
{
	return (delta << 1) ^ -(delta >> 63);
}

static inline u64 unzigzag(u64 number)
{
	return (number >> 1) ^ -(number & 1);
}

static inline u64 code_delta(struct usk_codec *codec, u64 value, u64 from)
{
	return from + unzigzag(code_number(codec, zigzag(value - from)));
}

static inline u64 code_side_delta(struct usk_codec *codec, enum usk_side side, u64 value, u64 from)
{
	return from + unzigzag(code_side_number(codec, side, zigzag(value - from)));
}

/* Whether fields follow that the first release did not have: a writer adds them if it is @needed. */
static inline bool code_has_more(const struct usk_codec *codec, bool needed)
{
	return codec->writing ? needed : codec->in.left;
}

/* Gives NULL if the bytes are not there. */
static inline const void *code_bytes(struct usk_codec *codec, const void *bytes, u64 size)
{
	if (!codec->writing)
		return cursor_take(&codec->in, size, 1);
	usk_buffer_add(&codec->out, bytes, size);
	return bytes;
}

#endif
