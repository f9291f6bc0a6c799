// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/parse.h"
#include "recorder/device.h"
#include "recorder/fit.h"
#include "recorder/session.h"
#include "recorder/trial.h"

#define HIGHEST_LEVEL 3

struct trial {
	const struct record_options *options;
	struct unskew_info module;
	int fd; /* a session that is not configured yet, or -1 */
};

/*
 * A counter that disturbs nothing: one on this thread that waits for an exec which never comes. For
 * a recording of whole CPUs it is on a CPU, as IBS may be allowed only there.
 */
static struct unskew_counter_request request_for(const struct event_counter *counter,
						 const struct record_options *options)
{
	if (!options_cpu_wide(options))
		return unskew_counter_request(counter, gettid(), -1, UNSKEW_COUNTER_ON_EXEC);
	return unskew_counter_request(counter, -1,
				      counter->cpus ? (int)list_item(counter->cpus, 0) : 0, 0);
}

static void try_event(const struct event *event, int codes[MAX_EVENT_COUNTERS], void *data)
{
	struct trial *trial = data;
	int fd = trial->fd >= 0 ? trial->fd : unskew_device_open(&trial->module, NULL);
	struct unskew_config config = unskew_session_config(trial->options, event, &trial->module);
	int code = ioctl(fd, UNSKEW_IOC_CONFIGURE, &config) ? errno : 0;

	for (unsigned int i = 0; i < event->nr_counters; i++) {
		struct unskew_counter_request request =
			request_for(&event->counters[i], trial->options);

		codes[i] = code ?: ioctl(fd, UNSKEW_IOC_ADD_COUNTER, &request) ? errno : 0;
	}
	close(fd);
	trial->fd = -1;
}

const char *unskew_events_asked_for(const struct record_options *options)
{
	if (options->event)
		return options->event;
	/* Samples mend a traced stack, so they are taken wherever the trace is. */
	return options->pt_kernel ? "cycles:P" : unskew_event_default(PMU_DIRECTORY);
}

static void drop_helpers(struct event *event)
{
	for (unsigned int i = 0; i < event->nr_counters; i++) {
		struct event_counter *counter = &event->counters[i];

		if (counter->helper)
			g_ptr_array_add(
				event->warnings,
				g_strdup(
					"on this CPU mem-loads is reliable only while a helper event counts, which this module cannot open; load the one that came with this unskew"));
		counter->helper = 0;
	}
}

static void fit(struct event *event, const struct record_options *options)
{
	struct trial trial = { .options = options };
	struct fitting fitting = { .try_event = try_event, .data = &trial };

	/* Without the module, opening the real session gives the error, after those of the options. */
	trial.fd = unskew_device_open(&trial.module, NULL);
	if (trial.fd < 0)
		return;
	if (!(trial.module.flags & UNSKEW_INFO_DATA))
		drop_helpers(event);
	fitting.records_hold_regs = trial.module.flags & UNSKEW_INFO_PEBS_REGS;
	unskew_event_fit(event, &fitting);
	if (trial.fd >= 0)
		close(trial.fd);
}

/* Most CPUs have one counter for that level, on which two events would take turns. */
static bool highest_level_is_taken(const struct event_list *list, unsigned int index)
{
	for (unsigned int i = 0; i < list->nr; i++) {
		const struct event *other = &list->events[i];

		if (other->precise == HIGHEST_LEVEL && (i < index || !other->level_is_open))
			return true;
	}
	return false;
}

bool unskew_trial_choose_events(struct event_list *list, const struct record_options *options,
				GError **error)
{
	if (!unskew_event_list_parse(list, PMU_DIRECTORY, unskew_events_asked_for(options), error))
		return false;
	for (unsigned int i = 0; i < list->nr; i++) {
		struct event *event = &list->events[i];

		if (event->level_is_open && event->precise == HIGHEST_LEVEL &&
		    highest_level_is_taken(list, i)) {
			unskew_event_set_level(event, HIGHEST_LEVEL - 1);
			event->level_reason = "another event has the counter for level 3";
		}
		fit(event, options);
		for (unsigned int earlier = 0; earlier < i; earlier++) {
			if (!strcmp(list->events[earlier].name, event->name))
				return unskew_misuse(error, "-e: %s is given twice; give it once",
						     event->name);
		}
	}
	return true;
}

static bool all_accept(const struct event *event, struct trial *trial)
{
	int codes[MAX_EVENT_COUNTERS];
	bool accepted = true;

	try_event(event, codes, trial);
	for (unsigned int i = 0; i < event->nr_counters; i++)
		accepted &= !codes[i];
	return accepted;
}

bool unskew_trial_list_levels(const struct record_options *options, GArray *levels, GError **error)
{
	int highest = unskew_pmu_max_precise(PMU_DIRECTORY);
	struct trial trial = { .options = options, .fd = -1 };
	bool ibs = unskew_pmu_has_ibs(PMU_DIRECTORY), ready;
	struct event event;

	if (unskew_event_parse(&event, PMU_DIRECTORY, unskew_events_asked_for(options), error)) {
		fit(&event, options);
		trial.fd = unskew_device_open(&trial.module, error);
	}
	ready = trial.fd >= 0;
	for (int level = event.needs_pebs; ready && level <= highest; level++) {
		unskew_event_set_level(&event, level);
		if (!(ibs && level == 1) && all_accept(&event, &trial))
			g_array_append_val(levels, event.precise);
	}
	if (trial.fd >= 0)
		close(trial.fd);
	unskew_event_clear(&event);
	return ready;
}
