/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's integer types, and errors. Every layer may use these. */
#ifndef UNSKEW_BASE_BASE_H
#define UNSKEW_BASE_BASE_H

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <glib.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;

#define UNSKEW_VERSION "1.0"

#define CACHE_LINE 64UL

#define BIT(n) (1ULL << (n))
#define ARRAY_SIZE(array) G_N_ELEMENTS(array)
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
/* A product with this has well-mixed upper bits, which serve as a hash. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL
#define __printf(format, first) G_GNUC_PRINTF(format, first)

#define UNSKEW_ERROR g_quark_from_static_string("unskew")

enum unskew_error_code {
	UNSKEW_ERROR_FAILED,
	UNSKEW_ERROR_USAGE,
};

/*
 * Both set @error and return false. The message is one line, which names the cause and the cure.
 * unskew_misuse() is for a mistake on the command line.
 */
bool unskew_fail(GError **error, const char *format, ...) __printf(2, 3);
bool unskew_misuse(GError **error, const char *format, ...) __printf(2, 3);

static inline u64 load_u64(const void *unaligned)
{
	u64 value;

	memcpy(&value, unaligned, sizeof(value));
	return value;
}

/* Without the empty statement, gcc drops the calls of a function that does nothing but this. */
static inline void prefetch(const void *address)
{
	__builtin_prefetch(address);
	asm volatile("");
}

/* The kernel's own image, modules and BPF programs. Below this there may be device memory. */
#define FIRST_CODE_ADDRESS 0xffffffff80000000ULL

static inline bool is_kernel_address(u64 address)
{
	return address >> 63;
}

/* 0 stands for no address, or for a kernel address that was withheld. */
static inline bool is_user_address(u64 address)
{
	return address && !is_kernel_address(address);
}

#endif
