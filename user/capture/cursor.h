/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads untrusted bytes. A read past the end yields zeroes and is remembered, for one check. */
#ifndef UNSKEW_CAPTURE_CURSOR_H
#define UNSKEW_CAPTURE_CURSOR_H

#include "base/base.h"

struct cursor {
	const u8 *at;
	u64 left;
	bool overrun;
};

/* Returns NULL if @count items of @size bytes are not there. */
static inline const void *cursor_take(struct cursor *cursor, u64 count, u64 size)
{
	const u8 *start = cursor->at;
	u64 bytes;

	if (__builtin_mul_overflow(count, size, &bytes) || bytes > cursor->left) {
		cursor->overrun = true;
		cursor->left = 0;
		return NULL;
	}
	cursor->at += bytes;
	cursor->left -= bytes;
	return start;
}

static inline struct cursor cursor_from(struct cursor whole, u64 offset)
{
	cursor_take(&whole, offset, 1);
	return whole;
}

static inline u64 cursor_number(struct cursor *cursor, size_t size)
{
	const void *bytes = cursor_take(cursor, 1, size);
	u64 value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return value;
}

static inline u64 cursor_u64(struct cursor *cursor)
{
	return cursor_number(cursor, sizeof(u64));
}

static inline u32 cursor_u32(struct cursor *cursor)
{
	return cursor_number(cursor, sizeof(u32));
}

/* A string that must end within the next @size bytes, all of which are consumed. */
static inline const char *cursor_string(struct cursor *cursor, u64 size)
{
	const char *text = cursor_take(cursor, size, 1);

	if (text && memchr(text, 0, size))
		return text;
	cursor->overrun = true;
	return "";
}

#endif
