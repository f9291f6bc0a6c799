/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads one of the module's rings, in place. */
#ifndef UNSKEW_RECORDER_RING_H
#define UNSKEW_RECORDER_RING_H

#include <uapi/unskew.h>

#include "capture/record.h"

struct ring {
	struct unskew_ring_control *control;
	const u8 *data; /* twice over */
	u32 size;
	u32 cpu;
	u32 event; /* what its samples are marked with; 0 unless it is set after opening */
	u64 head; /* as last looked at */
	u64 tail;
};

/* Adds a ring to the session @fd, and maps it. */
bool unskew_ring_open(struct ring *ring, int fd, u32 cpu, u32 size, GError **error);
void unskew_ring_close(struct ring *ring);
/* Takes note of what has been written: unskew_ring_peek() goes no further. */
void unskew_ring_refresh(struct ring *ring);
/* The oldest sample, or NULL. It stays until unskew_ring_consume(). */
const struct unskew_sample *unskew_ring_peek(struct ring *ring);
void unskew_ring_consume(struct ring *ring);
/* Describes the oldest sample as a record, which points into the ring. */
void unskew_ring_read(struct ring *ring, struct record *record);

#endif
