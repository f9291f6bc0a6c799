// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/slices.h"

/* Past this, a resumed stack goes on as an unknown one. */
#define MAX_HELD 65536

struct track {
	struct slice_listener *listener;
	u32 pid;
	u32 id;
	GArray *entries; /* the times of the open calls that the trace has shown */
	guint nr_guessed; /* of those, from the outermost */
	u64 since; /* when the stack was first seen; 0 for when the thread's unbroken trace began */
	struct track *host; /* that of the stack which runs this fiber */
	GArray *held; /* of struct held_slice, while it stands in for a track that is not known */
	/* While it is suspended. */
	struct site *leaf;
	u64 clock;
};

struct held_slice {
	struct slice slice;
	bool is_older; /* its call is from before the stack was resumed */
};

static struct track *new_track(struct slices *slices, u32 id, u64 since, struct track *host)
{
	struct track track = { slices->listener, slices->pid, id, .since = since, .host = host };

	track.entries = g_array_new(FALSE, FALSE, sizeof(u64));
	return g_memdup2(&track, sizeof(track));
}

/* Returns its host. */
static struct track *free_track(struct track *track)
{
	struct track *host = track->host;

	g_array_unref(track->entries);
	g_clear_pointer(&track->held, g_array_unref);
	g_free(track);
	return host;
}

static u32 new_id(struct slices *slices)
{
	return FIRST_EXTRA_TRACK + slices->listener->extra_tracks++;
}

void unskew_slices_init(struct slices *slices, struct slice_listener *listener, u32 pid, u32 tid)
{
	*slices = (struct slices){ .listener = listener, .pid = pid, .home = tid };
	if (listener)
		slices->track = new_track(slices, tid, 0, NULL);
}

void unskew_slices_clear(struct slices *slices)
{
	while (slices->track)
		slices->track = free_track(slices->track);
}

/* Many events share one timing packet. A nanosecond between them keeps their order in a viewer. */
static u64 tick(struct slices *slices, u64 time)
{
	slices->clock = MAX(slices->clock + 1, time);
	return slices->clock;
}

static void emit(struct slices *slices, struct slice slice, bool is_older)
{
	struct track *track = slices->track;
	struct held_slice held = { slice, is_older };

	slice.pid = track->pid;
	slice.tid = track->id;
	if (!track->held)
		track->listener->slice(&slice, track->listener->data);
	else if (g_array_append_val(track->held, held)->len == MAX_HELD)
		unskew_slices_adopt(slices, NULL);
}

void unskew_slices_emit(struct slices *slices, const struct slice *slice)
{
	emit(slices, *slice, false);
}

void unskew_slices_begin(struct slices *slices, u64 time)
{
	struct slice gap = { .is_gap = true };

	if (slices->clock) {
		gap.start = tick(slices, 0);
		gap.end = tick(slices, time);
		emit(slices, gap, false);
	}
	slices->since = tick(slices, time);
}

void unskew_slices_call(struct slices *slices, u64 time)
{
	if (!slices->listener)
		return;
	time = tick(slices, time);
	g_array_append_val(slices->track->entries, time);
}

/* Gives @slice, which has its end, the start of the innermost open call, and emits it. */
static void close_call(struct slices *slices, struct slice slice)
{
	struct track *track = slices->track;
	GArray *entries = track->entries;
	bool is_last = entries->len == 1 && track->host && !track->held;

	slice.site = g_steal_pointer(&track->leaf) ?: slice.site;
	slice.entry_unseen = !entries->len;
	slice.entry_guessed = entries->len && entries->len <= track->nr_guessed;
	slice.start = track->since ?: slices->since;
	if (entries->len) {
		slice.start = g_array_index(entries, u64, entries->len - 1);
		g_array_set_size(entries, entries->len - 1);
	}
	track->nr_guessed = MIN(track->nr_guessed, entries->len);
	emit(slices, slice, slice.entry_unseen);
	if (is_last)
		slices->track = free_track(track);
}

static void finish(struct slices *slices, struct site *site, u64 time, bool exit_unseen)
{
	close_call(slices, (struct slice){ .site = site,
					   .end = tick(slices, time),
					   .exit_unseen = exit_unseen });
}

void unskew_slices_return(struct slices *slices, struct site *site, u64 time)
{
	if (slices->listener)
		finish(slices, site, time, false);
}

void unskew_slices_tail_call(struct slices *slices, struct site *site, u64 time)
{
	struct track *track = slices->track, *host;

	if (!track)
		return;
	/* A fiber's track outlasts a tail call from its first function. */
	host = g_steal_pointer(&track->host);
	finish(slices, site, time, false);
	slices->track->host = host;
	unskew_slices_call(slices, time);
}

static void finish_all(struct slices *slices, struct site *leaf, const struct link *top, u64 time,
		       bool exit_unseen)
{
	unskew_slices_adopt(slices, NULL);
	finish(slices, leaf, time, exit_unseen);
	for (; top->caller; top = top->caller)
		finish(slices, top->site, time, exit_unseen);
	unskew_slices_clear(slices);
}

void unskew_slices_end(struct slices *slices, struct site *leaf, const struct link *top, u64 time)
{
	if (!slices->since)
		return;
	finish_all(slices, leaf, top, time, true);
	slices->track = new_track(slices, slices->home, 0, NULL);
	slices->since = 0;
}

void unskew_slices_abandon(struct slices *slices, struct site *leaf, const struct link *top,
			   u64 time)
{
	if (!slices->listener)
		return;
	finish_all(slices, leaf, top, time, false);
	slices->track = new_track(slices, slices->home, tick(slices, time), NULL);
}

void unskew_slices_start(struct slices *slices, bool hosted, u64 time)
{
	if (!slices->listener)
		return;
	if (!hosted)
		unskew_slices_clear(slices);
	slices->track = new_track(slices, new_id(slices), tick(slices, time), slices->track);
	if (!hosted)
		unskew_slices_call(slices, time);
}

struct track *unskew_slices_suspend(struct slices *slices, struct site *leaf,
				    const struct link *top, u32 length, u64 time)
{
	struct track *track = slices->track;

	if (!track)
		return NULL;
	/* The trace has not shown this fiber from its start, so its slices are on its host's track. */
	if (length && (!track->host || track->entries->len != length)) {
		for (; length--; leaf = top->site, top = top->caller)
			finish(slices, leaf, time, true);
		return NULL;
	}
	if (track->id == slices->home)
		slices->home = new_id(slices);
	track->leaf = leaf;
	track->since = track->since ?: slices->since;
	track->clock = tick(slices, time);
	slices->track = length ? g_steal_pointer(&track->host) :
				 new_track(slices, slices->home, tick(slices, time), NULL);
	return track;
}

void unskew_slices_leave_fiber(struct slices *slices, struct site *leaf, const struct link *top,
			       u64 time)
{
	struct track *track = slices->track, *host = track ? g_steal_pointer(&track->host) : NULL;

	if (!track)
		return;
	finish_all(slices, leaf, top, time, true);
	slices->track = host ?: new_track(slices, slices->home, tick(slices, time), NULL);
}

void unskew_slices_hold(struct slices *slices, bool hosted, u64 time)
{
	if (!slices->listener)
		return;
	if (!hosted)
		unskew_slices_clear(slices);
	slices->track = new_track(slices, slices->home, tick(slices, time), slices->track);
	slices->track->held = g_array_new(FALSE, FALSE, sizeof(struct held_slice));
}

static struct track *outermost(struct track *track)
{
	while (track->host)
		track = track->host;
	return track;
}

void unskew_slices_adopt(struct slices *slices, struct track *track)
{
	struct track *stand_in = slices->track;

	if (!stand_in || !stand_in->held) {
		unskew_track_end(track, NULL);
		return;
	}
	if (track)
		outermost(track)->host = stand_in->host;
	/* An unknown fiber's slices go inside those of its host. */
	slices->track = track ?:
				new_track(slices,
					  stand_in->host ? stand_in->host->id : stand_in->id,
					  stand_in->since, NULL);
	if (!track && stand_in->host)
		slices->track->host = stand_in->host;
	for (guint i = 0; i < stand_in->held->len; i++) {
		const struct held_slice *held =
			&g_array_index(stand_in->held, struct held_slice, i);

		if (held->is_older)
			close_call(slices, held->slice);
		else
			emit(slices, held->slice, false);
	}
	g_array_append_vals(slices->track->entries, stand_in->entries->data,
			    stand_in->entries->len);
	free_track(stand_in);
}

struct track *unskew_track_new(struct slices *slices)
{
	return slices->track && slices->track->held ?
		       new_track(slices, new_id(slices), slices->track->since, NULL) :
		       NULL;
}

void unskew_track_end(struct track *track, const struct link *top)
{
	struct slices slices = { .track = track };

	if (!track)
		return;
	slices.clock = track->clock;
	finish(&slices, NULL, 0, true);
	/* A fiber's links go on into a stack that is not its own. */
	for (; top && top->caller && slices.track->entries->len; top = top->caller)
		finish(&slices, top->site, 0, true);
	unskew_slices_clear(&slices);
}

void unskew_track_doubt(struct track *track)
{
	for (; track; track = track->host)
		track->nr_guessed = track->entries->len;
}

struct track *unskew_track_join(struct track *inner, const struct link *inner_top,
				struct track *outer, const struct link *outer_top)
{
	if (inner && outer) {
		outermost(inner)->host = outer;
		return inner;
	}
	unskew_track_end(inner, inner_top);
	unskew_track_end(outer, outer_top);
	return NULL;
}
