// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/parse.h"
#include "recorder/device.h"
#include "recorder/fit.h"
#include "recorder/session.h"
#include "recorder/trial.h"

struct trial {
	const struct record_options *options;
	struct unskew_info module;
	int fd; /* a session that is not configured yet, or -1 */
};

/* On this thread from an exec that never comes; or on a CPU, as IBS may be only for those. */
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

/* Samples mend a traced stack, so they are taken wherever the trace is. */
static const char *default_event(const struct record_options *options)
{
	return options->pt_kernel ? "cycles:P" : unskew_event_default(PMU_DIRECTORY);
}

bool unskew_trial_choose_event(struct event *event, const struct record_options *options,
			       GError **error)
{
	const char *text = options->event ?: default_event(options);
	struct trial trial = { .options = options };
	struct fitting fitting = { .try_event = try_event, .data = &trial };

	if (!unskew_event_parse(event, PMU_DIRECTORY, text, error))
		return false;
	/* Without the module, opening the real session gives the error, after those of the options. */
	trial.fd = unskew_device_open(&trial.module, NULL);
	if (trial.fd < 0)
		return true;
	fitting.records_hold_regs = trial.module.flags & UNSKEW_INFO_PEBS_REGS;
	unskew_event_fit(event, &fitting);
	if (trial.fd >= 0)
		close(trial.fd);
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

	if (unskew_trial_choose_event(&event, options, error))
		trial.fd = unskew_device_open(&trial.module, error);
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
