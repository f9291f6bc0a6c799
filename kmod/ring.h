/* SPDX-License-Identifier: GPL-2.0-only */
/* One CPU's ring: that CPU writes, and user space reads. */
#ifndef UNSKEW_RING_H
#define UNSKEW_RING_H

#include <linux/align.h>
#include <linux/mm_types.h>
#include <linux/string.h>
#include <uapi/unskew.h>

struct unskew_ring;

/* A record in the making. It becomes visible only with unskew_ring_end(). */
struct unskew_output {
	struct unskew_record_header *record;
	u32 size;
	u32 room;
	bool overflowed;
};

/*
 * Context of these three: process; they may sleep. The memory counts as locked by the process that
 * creates the ring. unskew_ring_mmap() needs the mmap lock, and maps the control page or the @data.
 */
struct unskew_ring *unskew_ring_create(const struct unskew_ring_request *request);
void unskew_ring_destroy(struct unskew_ring *ring);
int unskew_ring_mmap(struct unskew_ring *ring, struct vm_area_struct *vma, bool data);

/*
 * The rest take no lock, and are safe in an NMI. Whether the ring holds more than its wakeup mark
 * may be asked from any CPU.
 */
bool unskew_ring_wants_reader(const struct unskew_ring *ring);
/* Starts a record. Only the ring's own CPU may do so, and not again before unskew_ring_end(). */
void unskew_ring_begin(struct unskew_ring *ring, struct unskew_output *out);
/* Returns false, and publishes nothing, if the record did not fit. */
bool unskew_ring_end(struct unskew_ring *ring, struct unskew_output *out, u32 type);
/* Adds @size bytes, which the caller must all write, to the record. NULL if they do not fit. */
static inline void *unskew_output_take(struct unskew_output *out, u32 size)
{
	void *start = (void *)out->record + out->size;
	u32 padded = ALIGN(size, sizeof(u64));

	if (padded > out->room - out->size)
		out->overflowed = true;
	if (out->overflowed)
		return NULL;
	if (padded != size)
		memset(start + size, 0, padded - size);
	out->size += padded;
	return start;
}

/* The same for @nr more elements of @span. Nothing else may be taken between two of its parts. */
static inline void *unskew_output_extend(struct unskew_output *out, struct unskew_span *span,
					 u32 nr, u32 size)
{
	if (!span->nr)
		span->offset = out->size;
	span->nr += nr;
	return unskew_output_take(out, nr * size);
}

#endif
