/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads and writes .usk files; Documentation/file-format.md describes them. */
#ifndef UNSKEW_CAPTURE_USK_USK_H
#define UNSKEW_CAPTURE_USK_USK_H

#include "capture/reader.h"

#define USK_MAGIC "UNSKEW\r\n"
#define USK_VERSION 1
/* The most that a binary, symbols, code or trace record can hold. */
#define USK_MAX_BLOB (256U << 20)
/* The most memory that all but the traces can take in a decoder, which keeps them. */
#define USK_MAX_KEPT (512U << 20)

/* The magic has been consumed from @fd, which may be a pipe. This owns @fd, even on failure. */
struct reader *unskew_usk_open(int fd, GError **error);

struct usk_writer;

/* Writes the header and @info at once. The caller closes @fd. */
struct usk_writer *unskew_usk_create(int fd, const struct capture_info *info, GError **error);
/* Trades size for far less work. */
void unskew_usk_compress_lightly(struct usk_writer *writer);
/* Records must come in time order. After a failure, all that is left is to free the writer. */
bool unskew_usk_write(struct usk_writer *writer, const struct record *record, GError **error);
/* Ends the chunk, so that all records so far survive a crash. */
bool unskew_usk_flush(struct usk_writer *writer, GError **error);
/* Marks the file as complete. */
bool unskew_usk_finish(struct usk_writer *writer, GError **error);
u64 unskew_usk_size(const struct usk_writer *writer);
void unskew_usk_free(struct usk_writer *writer);

#endif
