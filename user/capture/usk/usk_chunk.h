/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The framing of a .usk file: after the magic and a 32-bit version, only chunks. */
#ifndef UNSKEW_CAPTURE_USK_USK_CHUNK_H
#define UNSKEW_CAPTURE_USK_USK_CHUNK_H

#include <zlib.h>

#include "capture/usk/usk.h"

#define USK_CHUNK_MARK "USKCHUNK"
#define USK_CHUNK_LAST 1U
#define USK_MAX_CHUNK (USK_MAX_BLOB + (16U << 20))

/* A zstd frame follows, which holds the side streams, the capture's info, and records. */
struct usk_chunk {
	char mark[8];
	u64 samples_before; /* in all earlier chunks */
	u32 sequence;
	u32 flags;
	u32 stored_size;
	u32 size;
	u32 data_crc; /* of the frame */
	u32 header_crc; /* of the fields above */
};

G_STATIC_ASSERT(sizeof(struct usk_chunk) == 40 && G_BYTE_ORDER == G_LITTLE_ENDIAN);

static inline u32 usk_header_crc(const struct usk_chunk *chunk)
{
	return crc32(0, (const u8 *)chunk, offsetof(struct usk_chunk, header_crc));
}

#endif
