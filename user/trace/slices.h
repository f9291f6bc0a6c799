/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Turns one thread's calls and returns into nested slices of time. Each stack has a track for its
 * slices, which waits with it while it is suspended. Without a listener, all of this does nothing.
 */
#ifndef UNSKEW_TRACE_SLICES_H
#define UNSKEW_TRACE_SLICES_H

#include "trace/link.h"

/* A thread's first track has its id. Others are numbered from Linux's limit for those. */
#define FIRST_EXTRA_TRACK (1U << 22)

struct slice {
	u32 pid;
	u32 tid; /* the track */
	struct site *site; /* somewhere in the function */
	bool is_gap; /* no call, but a time for which there is no trace */
	u64 start;
	u64 end;
	/* That end is not the call or return, but merely where the trace starts or stops. */
	bool entry_unseen;
	bool exit_unseen;
	bool entry_guessed; /* it may be that of the same call on another stack */
};

struct slice_listener {
	void (*slice)(const struct slice *slice, void *data);
	void *data;
	u32 extra_tracks;
};

struct slices {
	struct slice_listener *listener;
	u32 pid;
	u32 home; /* the track for stacks that are not kept: a scheduler's, or an unknown one */
	struct track *track; /* of the running stack */
	u64 since; /* when the unbroken trace began; 0 while there is none */
	u64 clock;
};

void unskew_slices_init(struct slices *slices, struct slice_listener *listener, u32 pid, u32 tid);
void unskew_slices_clear(struct slices *slices);
void unskew_slices_begin(struct slices *slices, u64 time);
void unskew_slices_call(struct slices *slices, u64 time);
void unskew_slices_return(struct slices *slices, struct site *site, u64 time);
void unskew_slices_tail_call(struct slices *slices, struct site *site, u64 time);
/* Puts a finished slice, such as the kernel's, on the running stack's track. */
void unskew_slices_emit(struct slices *slices, const struct slice *slice);
/* Ends every open slice where the trace ends. */
void unskew_slices_end(struct slices *slices, struct site *leaf, const struct link *top, u64 time);

/* Gives a new stack a track. That of a fiber, which is @hosted, ends with its first call. */
void unskew_slices_start(struct slices *slices, bool hosted, u64 time);
/* Ends the slices of a stack that is left for good. */
void unskew_slices_abandon(struct slices *slices, struct site *leaf, const struct link *top,
			   u64 time);
/* Takes away the track of the stack, or of the fiber in its first @length links. May return NULL. */
struct track *unskew_slices_suspend(struct slices *slices, struct site *leaf,
				    const struct link *top, u32 length, u64 time);
/* Ends the slices of a fiber whose outer frames are unknown, and goes back to its host's track. */
void unskew_slices_leave_fiber(struct slices *slices, struct site *leaf, const struct link *top,
			       u64 time);
/* Holds the slices of a resumed stack back, until unskew_slices_adopt() has its track or NULL. */
void unskew_slices_hold(struct slices *slices, bool hosted, u64 time);
void unskew_slices_adopt(struct slices *slices, struct track *track);

/* One for the held slices of a stack that turns out to be new. May return NULL. */
struct track *unskew_track_new(struct slices *slices);
/* Ends the slices of a suspended stack where it was last seen, and frees its track. */
void unskew_track_end(struct track *track, const struct link *top);
/* Its open calls may be those of another stack with the same frames. */
void unskew_track_doubt(struct track *track);
/* Makes one of the tracks of two suspended fibers, of which the second has hosted the first. */
struct track *unskew_track_join(struct track *inner, const struct link *inner_top,
				struct track *outer, const struct link *outer_top);

#endif
