// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/vet.h"

#define FIRST_FORMAT_WITH_COUNTERS 3 /* its records say whose they are */

/* A clock has no LBR, and a call stack is of user code. */
enum lbr_mode unskew_lbr_of(const struct record_options *options, const struct event *event)
{
	return event->is_clock || (options->lbr == LBR_CALL_STACK && !event->user) ? LBR_OFF :
										     options->lbr;
}

static bool check_limits(const struct record_options *options, const struct event_list *list,
			 GError **error)
{
	s64 max_rate = unskew_sysfs_number(INT64_MAX, MAX_RATE_PATH);

	for (const struct event *event = list->events; event < list->events + list->nr; event++) {
		u64 asked = event->frequency ?: options->frequency;

		if (asked > (u64)max_rate)
			return unskew_fail(error,
					   "%s%" PRIu64 " is over the kernel's limit of %" PRId64
					   "; lower it, or raise kernel.perf_event_max_sample_rate",
					   event->frequency ? "freq=" : "-F ", asked, max_rate);
	}
	if (options->callchain &&
	    unskew_sysfs_number(INT64_MAX, "/proc/sys/kernel/perf_event_max_stack") <
		    UNSKEW_MAX_CALLCHAIN)
		return unskew_fail(
			error,
			"-g needs room for %u frames; raise kernel.perf_event_max_stack to that",
			UNSKEW_MAX_CALLCHAIN);
	return true;
}

/* Each option has to suit one of the events at least. */
bool unskew_vet_options(const struct record_options *options, const struct event_list *list,
			GError **error)
{
	const struct event *first = list->events, *hardware = NULL;
	bool any_user = false, any_precise = false, any_lbr = false;

	for (const struct event *event = first; event < first + list->nr; event++) {
		any_user |= event->user;
		any_precise |= !!event->precise;
		any_lbr |= unskew_lbr_of(options, event) != LBR_OFF;
		if (event->is_clock)
			continue;
		if (options->lbr == LBR_ANY && hardware &&
		    (hardware->user != event->user || hardware->kernel != event->kernel))
			return unskew_misuse(
				error,
				"%s and %s share one LBR, which cannot filter for both; give them the same u and k, or drop --lbr",
				hardware->name, event->name);
		hardware = event;
	}
	if (options->lbr != LBR_OFF && !hardware)
		return unskew_fail(
			error,
			"--lbr needs a hardware event, and %s is none; drop --lbr, or use -e cycles",
			first->name);
	if ((options->lbr != LBR_OFF && !any_lbr) ||
	    (!any_user && options->pt != PT_OFF && !options->pt_kernel))
		return unskew_misuse(
			error,
			"--lbr call-stack and --pt follow user code, which %s leaves out; use --lbr any, or --pt with --pt-kernel",
			(hardware ?: first)->name);
	if (options->data && !any_precise)
		return unskew_fail(
			error,
			"-d needs a precise event, and %s is none; use one such as -e mem-loads:upp, or drop -d",
			first->name);
	return check_limits(options, list, error);
}

bool unskew_vet_module(const struct record_options *options, const struct event_list *list,
		       const struct unskew_info *module, GError **error)
{
	bool has_pebs = module->flags & UNSKEW_INFO_PEBS;
	unsigned int nr_precise = 0;

	if ((options->callchain && !(module->flags & UNSKEW_INFO_FULL)) ||
	    (options->data && !(module->flags & UNSKEW_INFO_DATA)))
		return unskew_fail(
			error,
			"the module is too old for %s; load the one that came with this unskew",
			options->data ? "-d" : "-g");
	if (options->data && has_pebs && !(module->flags & UNSKEW_INFO_PEBS_REGS))
		return unskew_fail(
			error,
			"this machine's PEBS records hold no data address, as in a KVM guest; drop -d");
	for (unsigned int i = 0; i < list->nr; i++)
		nr_precise += !!list->events[i].precise;
	/* The driver drops a record that may be either event's, and tells only a perf buffer. */
	if (nr_precise > 1 && has_pebs && module->pebs_format < FIRST_FORMAT_WITH_COUNTERS)
		return unskew_fail(
			error,
			"before Skylake, two precise events lose samples that cannot be counted; drop the p of all but one");
	return true;
}
