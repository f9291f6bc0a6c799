/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Numbers without printf, which would take most of the time of printing a sample. */
#ifndef UNSKEW_BASE_APPEND_H
#define UNSKEW_BASE_APPEND_H

#include "base/text.h"
#include "base/units.h"

/* How much text is gathered for one write. */
#define OUTPUT_BATCH (64U << 10)

#define append_literal(out, text) append_bytes(out, text, sizeof(text) - 1)

static inline void append_bytes(GString *out, const char *bytes, size_t size)
{
	if (G_UNLIKELY(out->len + size >= out->allocated_len)) {
		g_string_append_len(out, bytes, (gssize)size);
		return;
	}
	memcpy(out->str + out->len, bytes, size);
	out->len += size;
	out->str[out->len] = 0;
}

static inline void append_text(GString *out, const char *text)
{
	append_bytes(out, text, strlen(text));
}

/* Padded on the left with @fill to @width, which is at most 20. */
static inline void append_number(GString *out, u64 value, u32 base, size_t width, char fill)
{
	char digits[20];
	size_t count = 0;

	do {
		digits[sizeof(digits) - ++count] = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
	while (count < width)
		digits[sizeof(digits) - ++count] = fill;
	append_bytes(out, digits + sizeof(digits) - count, count);
}

static inline void append_decimal(GString *out, u64 value)
{
	append_number(out, value, 10, 0, 0);
}

static inline void append_json_address(GString *out, u64 address)
{
	append_literal(out, "\"0x");
	append_number(out, address, 16, 0, 0);
	append_literal(out, "\"");
}

#endif
