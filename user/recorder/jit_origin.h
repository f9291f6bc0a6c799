/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds a process's perf map and jitdump files, as its own mount and pid namespaces have them. The
 * process chooses what is at those paths, so links are not followed out of its root, and a file
 * has to be its own.
 */
#ifndef UNSKEW_RECORDER_JIT_ORIGIN_H
#define UNSKEW_RECORDER_JIT_ORIGIN_H

#include <sys/stat.h>
#include <unistd.h>

#include "capture/record.h"

struct jit_origin {
	u32 pid;
	u32 own_pid; /* in its own namespace; 0 if unknown */
	uid_t owner;
	u64 started; /* wall-clock nanoseconds; an older map is of an earlier process */
	int directory; /* its /tmp, which this keeps readable when its namespace is gone */
	int map; /* these two are -1 if there is none */
};

/*
 * The process was seen @age nanoseconds ago. If it is gone already, it is taken to have started
 * then, in the namespaces of @parent, or else of the recorder.
 */
void unskew_jit_origin_init(struct jit_origin *origin, u32 pid, u64 age,
			    const struct jit_origin *parent);
void unskew_jit_origin_clear(struct jit_origin *origin);
/* A descriptor of the latest map that it has had, which @origin keeps; or -1. */
int unskew_jit_origin_map(struct jit_origin *origin);
/* A new descriptor, or -1. */
int unskew_jit_origin_open_dump(u32 pid, const struct mapping_record *mapping);

#endif
