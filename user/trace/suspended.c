// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/suspended.h"

/* Each resumption is held against every kind of stack. Past these, the oldest are forgotten. */
#define MAX_KINDS 1024
#define MAX_TRACKS_OF_KIND 65536

/* The suspended stacks that have the same frames. */
struct kind {
	struct suspension stack;
	u64 count;
	GQueue tracks; /* oldest first */
	bool mixed; /* there have been several at once, so a track may go to another of them */
};

struct suspended {
	GPtrArray *kinds;
};

/* The links of a stack that have not been compared yet. */
struct rest {
	const struct link *link;
	u32 length; /* UINT32_MAX for a whole stack */
};

static void end_tracks(struct kind *kind)
{
	for (struct track *track; (track = g_queue_pop_head(&kind->tracks));)
		unskew_track_end(track, kind->stack.top);
}

static void free_kind(void *data)
{
	struct kind *kind = data;

	end_tracks(kind);
	unskew_link_put(kind->stack.top);
	g_free(kind);
}

struct suspended *unskew_suspended_new(void)
{
	struct suspended *suspended = g_rc_box_new(struct suspended);

	suspended->kinds = g_ptr_array_new_with_free_func(free_kind);
	return suspended;
}

struct suspended *unskew_suspended_get(struct suspended *suspended)
{
	return g_rc_box_acquire(suspended);
}

static void clear(void *suspended)
{
	g_ptr_array_unref(((struct suspended *)suspended)->kinds);
}

void unskew_suspended_put(struct suspended *suspended)
{
	g_rc_box_release_full(suspended, clear);
}

void unskew_suspended_forget(struct suspended *suspended)
{
	g_ptr_array_set_size(suspended->kinds, 0);
}

static struct rest rest_of(const struct suspension *stack)
{
	return (struct rest){ stack->top, stack->length ?: UINT32_MAX };
}

static bool goes_on(struct rest rest)
{
	return rest.length && rest.link->state == LINK_KNOWN;
}

static bool stops_short(struct rest rest)
{
	return rest.length && rest.link->state != LINK_KNOWN && rest.link->state != LINK_ROOT;
}

/* Moves both past the frames that they have in common, and counts those. */
static u32 pass_common(struct rest *a, struct rest *b)
{
	u32 count = 0;

	for (; goes_on(*a) && goes_on(*b) && a->link->ip == b->link->ip; count++) {
		*a = (struct rest){ a->link->caller, a->length - 1 };
		*b = (struct rest){ b->link->caller, b->length - 1 };
	}
	return count;
}

static bool same_stack(const struct suspension *first, const struct suspension *second)
{
	struct rest a = rest_of(first), b = rest_of(second);

	if (first->length != second->length || first->tid != second->tid)
		return false;
	pass_common(&a, &b);
	return !goes_on(a) && !goes_on(b) && stops_short(a) == stops_short(b);
}

static struct kind *find(const struct suspended *suspended, const struct suspension *stack)
{
	for (guint i = suspended->kinds->len; i--;)
		if (same_stack(&((struct kind *)suspended->kinds->pdata[i])->stack, stack))
			return suspended->kinds->pdata[i];
	return NULL;
}

void unskew_suspended_add(struct suspended *suspended, const struct suspension *stack,
			  struct track *track)
{
	struct kind *kind = find(suspended, stack);

	if (!kind) {
		if (suspended->kinds->len == MAX_KINDS)
			g_ptr_array_remove_index(suspended->kinds, 0);
		kind = g_new0(struct kind, 1);
		kind->stack = *stack;
		link_get(stack->top);
		g_ptr_array_add(suspended->kinds, kind);
	}
	kind->mixed |= kind->count++;
	if (kind->tracks.length == MAX_TRACKS_OF_KIND)
		unskew_track_end(g_queue_pop_head(&kind->tracks), kind->stack.top);
	if (track)
		g_queue_push_tail(&kind->tracks, track);
}

static void take_one(struct suspended *suspended, struct kind *kind)
{
	if (!--kind->count)
		g_ptr_array_remove(suspended->kinds, kind);
}

bool unskew_suspended_remove(struct suspended *suspended, const struct suspension *stack,
			     struct track **track)
{
	struct kind *kind = find(suspended, stack);

	if (!kind)
		return false;
	*track = g_queue_pop_tail(&kind->tracks);
	take_one(suspended, kind);
	return true;
}

bool unskew_suspended_wait_at(const struct suspended *suspended, u64 ip)
{
	for (guint i = 0; i < suspended->kinds->len; i++)
		if (((struct kind *)suspended->kinds->pdata[i])->stack.top->ip == ip)
			return true;
	return false;
}

void unskew_suspended_end_tracks(struct suspended *suspended)
{
	for (guint i = 0; i < suspended->kinds->len; i++)
		end_tracks(suspended->kinds->pdata[i]);
}

/* Whether the two, which have nothing more in common, can still be one stack. */
static bool can_be_one(struct rest a, struct rest b)
{
	return stops_short(a) || stops_short(b) || (!goes_on(a) && !goes_on(b));
}

static bool fits(const struct kind *kind, const struct resumption *resumption, struct rest *rest)
{
	struct rest seen = { resumption->seen, UINT32_MAX };

	*rest = rest_of(&kind->stack);
	if (!kind->stack.length != !resumption->base)
		return false;
	pass_common(rest, &seen);
	/* A sample sees past a fiber's own links, into the stack below it, so more may be seen. */
	return !rest->length || can_be_one(*rest, seen);
}

/* What the stacks that fit a resumption say of the frames that it has not shown. */
struct vote {
	struct kind *fullest, *shortest;
	struct rest rest; /* of the fullest */
	u32 agreed; /* how many of those frames all of them have; UINT32_MAX for all */
	bool disputed;
	bool nested; /* one of them is a fiber that hosts another */
};

static u32 hosts_in(struct rest rest)
{
	u32 count = 0;

	for (; goes_on(rest); rest = (struct rest){ rest.link->caller, rest.length - 1 })
		count += link_is_host(rest.link);
	return count;
}

static void cast(struct vote *vote, struct kind *kind, struct rest rest)
{
	struct rest ours = vote->rest, theirs = rest;
	u32 common = vote->fullest ? pass_common(&ours, &theirs) : 0;

	vote->nested |= kind->stack.length && hosts_in(rest_of(&kind->stack)) > 1;
	if (!vote->fullest) {
		*vote = (struct vote){ kind, kind, rest, UINT32_MAX, .nested = vote->nested };
		return;
	}
	vote->disputed |= !can_be_one(ours, theirs);
	if (goes_on(ours) || goes_on(theirs))
		vote->agreed = MIN(vote->agreed, common);
	if (stops_short(theirs))
		vote->shortest = kind;
	if (stops_short(ours) && !stops_short(theirs)) {
		vote->fullest = kind;
		vote->rest = rest;
	}
}

/* With @tid, only the parts that this thread has suspended have a say. */
static struct vote hold_vote(const struct suspended *suspended, const struct resumption *resumption,
			     u32 tid)
{
	struct vote vote = { 0 };
	struct rest rest;

	for (guint i = 0; i < suspended->kinds->len; i++) {
		struct kind *kind = suspended->kinds->pdata[i];

		if ((!tid || kind->stack.tid == tid) && fits(kind, resumption, &rest))
			cast(&vote, kind, rest);
	}
	return vote;
}

/* Fills in @open, which ends the frames that were seen, with up to @count of @rest. */
static void guess(struct link *open, struct rest rest, u32 count, struct link *base)
{
	struct link *first = open;

	if (count == UINT32_MAX && !base) {
		unskew_link_graft(open, rest.link);
		return;
	}
	for (; count && goes_on(rest); count--, open = open->caller) {
		unskew_link_copy(open, rest.link);
		rest = (struct rest){ rest.link->caller, rest.length - 1 };
		open->caller = rest.length ? unskew_link_new(NULL, LINK_OPEN) : link_get(base);
	}
	first->guessed = first->state == LINK_KNOWN;
}

/* The last link of @top that has a frame, or NULL. */
static struct link *last_known(struct link *top)
{
	struct link *last = NULL;

	for (; top->state == LINK_KNOWN; top = top->caller)
		last = top;
	return last;
}

/* The callers of @function, if they are the same in all whole stacks that wait inside it. */
static struct link *usual_callers(const struct suspended *suspended,
				  const struct function *function)
{
	struct link *usual = NULL;

	for (guint i = 0; function && i < suspended->kinds->len; i++) {
		const struct suspension *stack =
			&((struct kind *)suspended->kinds->pdata[i])->stack;

		for (struct link *link = stack->top; !stack->length && link->state == LINK_KNOWN;
		     link = link->caller) {
			struct rest ours = { usual, UINT32_MAX },
				    theirs = { link->caller, UINT32_MAX };

			if (!link->site || link->site->function != function)
				continue;
			if (usual)
				pass_common(&ours, &theirs);
			if (usual && !can_be_one(ours, theirs))
				return NULL;
			if (!usual || stops_short(ours))
				usual = link->caller;
		}
	}
	return usual;
}

/*
 * A stack's outer frames may be unknown after a gap, or an earlier dispute. If the other stacks
 * that wait in its outermost function agree on that one's callers, they are taken as a guess.
 */
static void guess_by_analogy(const struct suspended *suspended, struct link *seen)
{
	struct link *last = last_known(seen), *open = last ? last->caller : NULL;
	struct link *usual;

	if (!open || open->state == LINK_ROOT || !last->site)
		return;
	usual = usual_callers(suspended, last->site->function);
	/* The two may share their outer links, and must not become a loop. */
	if (usual && usual != open && last_known(usual) != last)
		unskew_link_graft(open, usual);
}

enum settlement unskew_suspended_settle(struct suspended *suspended,
					const struct resumption *resumption, bool last_chance,
					struct track **track)
{
	struct link *last = last_known(resumption->seen);
	struct link *open = last ? last->caller : resumption->seen;
	bool is_whole = open->state == LINK_ROOT;
	struct vote vote = { 0 };
	struct rest rest;

	if (resumption->may_be_new && !last)
		return UNSETTLED;
	/* Fibers mostly stay with their thread, unlike goroutines. */
	if (resumption->base)
		vote = hold_vote(suspended, resumption, resumption->tid);
	if (!vote.fullest)
		vote = hold_vote(suspended, resumption, 0);
	if ((!vote.fullest || vote.agreed != UINT32_MAX) && !is_whole && !last_chance)
		return UNSETTLED;
	if (vote.fullest && !is_whole && vote.rest.length)
		guess(open, vote.rest, vote.agreed, resumption->base);
	else if (vote.fullest && !is_whole && !vote.disputed && last && link_is_host(last))
		unskew_link_graft(open, resumption->base);
	if (!resumption->base && !vote.disputed)
		guess_by_analogy(suspended, resumption->seen);
	if (!vote.fullest)
		return UNSETTLED;
	if (vote.disputed && !is_whole) {
		for (guint i = 0; i < suspended->kinds->len; i++)
			if (fits(suspended->kinds->pdata[i], resumption, &rest))
				end_tracks(suspended->kinds->pdata[i]);
		return resumption->base && !vote.nested ? ONE_FIBER : UNSETTLED;
	}
	/* Taking the one that is known least keeps the others as a model. */
	*track = g_queue_pop_head(&vote.shortest->tracks);
	if (*track && (vote.shortest->mixed || vote.shortest != vote.fullest))
		unskew_track_doubt(*track);
	take_one(suspended, vote.shortest);
	return SETTLED;
}
