/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a .usk or perf.data file as one time-ordered stream of records. */
#ifndef UNSKEW_CAPTURE_READER_H
#define UNSKEW_CAPTURE_READER_H

#include "capture/info.h"

#define CAPTURE_MAGIC_SIZE 8

/* With perf's :S, a sample stands for each event of its group that has counted since the last. */
struct member {
	u32 event;
	u64 period;
};

/* Each format embeds this at the start of its own state. */
struct reader {
	struct capture_info info;
	GPtrArray *warnings; /* one line each, for the command to print */
	GArray *members; /* of the last sample; empty if that is its own event's alone */
	u64 position; /* bytes of the file consumed */
	u64 size; /* 0 for a pipe */
	u64 created; /* these two in wall-clock nanoseconds; 0 if unknown */
	u64 written;
	int fd;
	/* Returns NULL at the end, and on failure, when it sets @error as well. */
	const struct record *(*next)(struct reader *reader, GError **error);
	/* Frees what the format added, but not the struct itself. */
	void (*release)(struct reader *reader);
};

/* @path "-" is standard input. */
struct reader *unskew_reader_open(const char *path, GError **error);
/* Another reader of the same file, which is no pipe, from its start. */
struct reader *unskew_reader_reopen(const struct reader *reader, GError **error);
void unskew_reader_close(struct reader *reader);

/* For the formats: a zeroed struct of @size bytes, which starts with a reader that owns @fd. */
void *unskew_reader_new(size_t size, int fd);
/* A bare reader at the same place of the same file, whose warnings and position are its own. */
struct reader *unskew_reader_twin(const struct reader *reader);
/* Reads on. Returns fewer than @size bytes only at the end of the file, and -1 on failure. */
ssize_t unskew_reader_read(struct reader *reader, void *buffer, size_t size, GError **error);
/* Gives its times to a mapping that was made at least @before_end nanoseconds before the end. */
void unskew_reader_date(const struct reader *reader, u64 before_end,
			struct mapping_record *mapping);
/* Says a thing once, however often it is met. */
void unskew_reader_warn(struct reader *reader, const char *format, ...) __printf(2, 3);

#endif
