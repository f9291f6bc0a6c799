/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What tells one file from another at the same path, where no build-id does. */
#ifndef UNSKEW_CAPTURE_FILE_ID_H
#define UNSKEW_CAPTURE_FILE_ID_H

#include <gelf.h>
#include <sys/stat.h>

#include "base/units.h"
#include "capture/record.h"

struct file_id {
	u64 device;
	u64 inode;
	u32 generation; /* 0 if the file system does not say */
	u64 modified; /* wall-clock nanoseconds: when its contents last changed */
	u64 changed; /* the same for its inode, which a rename changes too */
};

enum inode_match {
	INODE_UNKNOWN, /* another machine or file system, where numbers prove nothing */
	INODE_SAME,
	INODE_OTHER,
};

/* @fd is open on a regular file. The result is all zero if that fails. */
struct file_id unskew_file_id_of(int fd);
enum inode_match unskew_file_id_match(const struct file_id *id,
				      const struct mapping_record *mapping);
/* A checksum of the executable segments and their addresses, which stripping keeps. Never 0. */
u32 unskew_code_sum(Elf *elf);

static inline u64 nanoseconds_of(struct timespec time)
{
	return (u64)time.tv_sec * NANOSECONDS + time.tv_nsec;
}

#endif
