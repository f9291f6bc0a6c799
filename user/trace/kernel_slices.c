// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/kernel_slices.h"
#include "unwind/kernel_names.h"

struct open_call {
	struct site *site;
	u64 start;
	bool entry_unseen;
};

void unskew_kernel_slices_init(struct kernel_slices *slices, const struct slice_listener *listener,
			       u32 pid, u32 tid)
{
	*slices = (struct kernel_slices){ listener, .blank = { .pid = pid, .tid = tid } };
	if (listener)
		slices->open = g_array_new(FALSE, FALSE, sizeof(struct open_call));
}

void unskew_kernel_slices_clear(struct kernel_slices *slices)
{
	g_clear_pointer(&slices->open, g_array_unref);
}

static u64 tick(struct kernel_slices *slices, u64 time)
{
	slices->clock = MAX(slices->clock + 1, time);
	return slices->clock;
}

static struct open_call *call_at(const struct kernel_slices *slices, guint index)
{
	return &g_array_index(slices->open, struct open_call, index);
}

static struct open_call *innermost(const struct kernel_slices *slices)
{
	return call_at(slices, slices->open->len - 1);
}

static void put_on_track(const struct kernel_slices *slices, const struct slice *slice)
{
	if (slices->user)
		unskew_slices_emit(slices->user, slice);
	else
		slices->listener->slice(slice, slices->listener->data);
}

static void emit(const struct kernel_slices *slices, const struct open_call *call, u64 end,
		 bool exit_unseen)
{
	struct slice slice = slices->blank;

	slice.site = call->site;
	slice.start = call->start;
	slice.end = end;
	slice.entry_unseen = call->entry_unseen;
	slice.exit_unseen = exit_unseen;
	if (call->site)
		put_on_track(slices, &slice);
}

void unskew_kernel_slices_borrow_clock(struct kernel_slices *slices, struct slices *user)
{
	u64 since = user ? user->since : 0;
	/* An exec or an exit ends the user slices in mid-call. No slice may reach across that. */
	bool cut = slices->listener && since != slices->user_since;

	slices->user = user;
	for (guint i = cut ? slices->open->len : 0; i--;)
		emit(slices, call_at(slices, i), slices->clock, true);
	slices->user_since = since;
	slices->clock = MAX(slices->clock, user ? user->clock : 0);
	slices->after_gap &= !since;
	for (guint i = 0; cut && i < slices->open->len; i++)
		*call_at(slices, i) =
			(struct open_call){ call_at(slices, i)->site, tick(slices, 0), true };
}

void unskew_kernel_slices_return_clock(struct kernel_slices *slices)
{
	if (slices->user)
		slices->user->clock = MAX(slices->user->clock, slices->clock);
	slices->user = NULL;
}

void unskew_kernel_slices_resume_user(struct kernel_slices *slices)
{
	struct slices *user = slices->user;

	if (!slices->listener || !user || user->since)
		return;
	user->since = slices->open->len ? call_at(slices, 0)->start : tick(slices, 0);
	slices->user_since = user->since;
}

static void begin(struct kernel_slices *slices, struct site *site, u64 time)
{
	struct open_call call = { .site = site, .start = tick(slices, time) };

	g_array_append_val(slices->open, call);
}

void unskew_kernel_slices_mark(struct kernel_slices *slices, u64 time)
{
	struct slice gap = slices->blank;

	if (!slices->listener)
		return;
	if (slices->after_gap && slices->clock) {
		gap.is_gap = true;
		gap.start = tick(slices, 0);
		gap.end = tick(slices, time);
		put_on_track(slices, &gap);
	}
	slices->after_gap = false;
	begin(slices, NULL, time);
}

void unskew_kernel_slices_call(struct kernel_slices *slices, struct site *callee, u64 time)
{
	if (slices->listener)
		begin(slices, callee, time);
}

bool unskew_kernel_slices_name_call(struct kernel_slices *slices, struct site *callee)
{
	if (!site_has_role(innermost(slices)->site, ROLE_THUNK))
		return false;
	innermost(slices)->site = callee;
	return true;
}

void unskew_kernel_slices_return(struct kernel_slices *slices, struct site *site, u64 time)
{
	const struct open_call *call;

	if (!slices->listener)
		return;
	call = innermost(slices);
	if (!call->site) {
		emit(slices, &(struct open_call){ site, call->start, true }, tick(slices, time),
		     false);
		return;
	}
	emit(slices, call, tick(slices, time), false);
	slices->open->len--;
}

void unskew_kernel_slices_leave_to(struct kernel_slices *slices, const struct function *function,
				   u64 time)
{
	while (slices->listener && innermost(slices)->site &&
	       innermost(slices)->site->function != function) {
		emit(slices, innermost(slices), tick(slices, time), true);
		slices->open->len--;
	}
}

void unskew_kernel_slices_unmark(struct kernel_slices *slices)
{
	if (slices->listener && slices->open->len > 1 && !innermost(slices)->site)
		slices->open->len--;
}

void unskew_kernel_slices_end(struct kernel_slices *slices, u64 time)
{
	for (; slices->listener && slices->open->len; slices->open->len--)
		if (innermost(slices)->site)
			emit(slices, innermost(slices), tick(slices, time), true);
}
