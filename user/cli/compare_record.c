// SPDX-License-Identifier: GPL-2.0-or-later
/* The recordings of "compare -- CMD". */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/compare_record.h"
#include "compare/event_level.h"
#include "recorder/event_list.h"
#include "recorder/recorder.h"
#include "recorder/trial.h"

static bool choose_levels(const struct campaign *campaign, GError **error)
{
	GArray *levels = campaign->levels;
	u32 plain = 0;

	if (unskew_pmu_max_precise(PMU_DIRECTORY) < 1)
		return unskew_fail(
			error,
			"this machine has no precise events to compare; see 'unskew doctor', or give captures from another");
	if (!unskew_trial_list_levels(campaign->options, levels, error))
		return false;
	if (levels->len == 1 && !campaign->quiet)
		unskew_say("the kernel accepts this event at one precise level only; try %s",
			   unskew_pmu_has_ibs(PMU_DIRECTORY) ? "-e cycles:u with -a" :
							       "-e instructions:u");
	/* If the kernel accepts no level, a run at level 0 fails with the reason. */
	if (!levels->len)
		g_array_append_val(levels, plain);
	return true;
}

/*
 * @typed is parsed first. That gives perf's own spelling, in which the level can be found and
 * replaced.
 */
static char *event_at_level(const char *typed, u32 level, GError **error)
{
	struct event event;
	char *name = NULL;

	if (unskew_event_parse(&event, PMU_DIRECTORY, typed, error))
		name = unskew_event_at_level(event.name, level);
	unskew_event_clear(&event);
	return name;
}

/* The LBR counts the instructions of a window, so it is on wherever it can be. */
static struct recorder *start(struct record_options *options, GError **error)
{
	struct recorder *recorder;

	if (options->lbr || options->pt != PT_OFF)
		return unskew_recorder_new(options, error);
	options->lbr = LBR_ANY;
	recorder = unskew_recorder_new(options, NULL);
	if (recorder)
		return recorder;
	options->lbr = LBR_OFF;
	return unskew_recorder_new(options, error);
}

static bool record(const struct campaign *campaign, u32 level, u32 repeat, const char *path,
		   GError **error)
{
	struct record_options options = *campaign->options;
	g_autofree char *event = event_at_level(options.event ?: "cycles:u", level, error);
	struct record_summary summary;
	struct recorder *recorder;
	bool recorded;
	int status;

	options.event = event;
	options.path = path;
	recorder = event ? start(&options, error) : NULL;
	if (!recorder)
		return false;
	recorded = unskew_recorder_run(recorder, &summary, error);
	status = unskew_recorder_free(recorder);
	if (!recorded)
		return false;
	if (status)
		return unskew_fail(
			error,
			"%s ended with status %d; only whole runs compare, so give a command that succeeds",
			options.command[0], status);
	if (!campaign->quiet)
		unskew_say("run %u of %u: %" PRIu64 " samples of %s", repeat + 1, campaign->repeats,
			   summary.samples, event);
	return true;
}

static bool run_once(const struct campaign *campaign, const char *prefix, u32 index, u32 repeat,
		     GError **error)
{
	u32 level = g_array_index(campaign->levels, u32, index), set = 0;
	g_autofree char *path = NULL;
	bool done;

	for (u32 i = 0; i < index; i++)
		set += g_array_index(campaign->levels, u32, i) == level;
	path = g_strdup_printf("%sset%u-precise%u-run%u.usk", prefix, set + 1, level, repeat + 1);
	done = record(campaign, level, repeat, path, error) &&
	       campaign->take(path, set, campaign->data, error);
	if (!campaign->keep)
		unlink(path);
	return done;
}

/* Each round starts one level later, so that no level always runs first, on cold caches. */
static bool run_rounds(const struct campaign *campaign, const char *prefix, GError **error)
{
	u32 count = campaign->levels->len;

	for (u32 repeat = 0; repeat < campaign->repeats; repeat++)
		for (u32 i = 0; i < count; i++)
			if (!run_once(campaign, prefix, (i + repeat) % count, repeat, error))
				return false;
	return true;
}

/* One event's part of a campaign. */
struct part {
	struct campaign campaign;
	struct record_options options;
};

static void clear_part(void *data)
{
	g_array_unref(((struct part *)data)->campaign.levels);
}

/*
 * Events are recorded one at a time, as each has levels of its own, and the most precise may need
 * one certain counter. Those levels are all found before the first run.
 */
static bool plan(const struct campaign *campaign, char **events, GArray *parts, GError **error)
{
	guint count = events ? g_strv_length(events) : 1;

	g_array_set_size(parts, count);
	for (guint i = 0; i < count; i++) {
		struct part *part = &g_array_index(parts, struct part, i);

		part->options = *campaign->options;
		part->options.event = events ? events[i] : NULL;
		part->campaign = *campaign;
		part->campaign.options = &part->options;
		part->campaign.levels = g_array_copy(campaign->levels);
	}
	g_array_set_clear_func(parts, clear_part);
	for (guint i = 0; i < count && !campaign->levels->len; i++)
		if (!choose_levels(&g_array_index(parts, struct part, i).campaign, error))
			return false;
	return true;
}

static bool run_parts(const GArray *parts, const char *directory, GError **error)
{
	for (guint i = 0; i < parts->len; i++) {
		g_autofree char *prefix = parts->len > 1 ?
						  g_strdup_printf("%s/event%u-", directory, i + 1) :
						  g_strdup_printf("%s/", directory);

		if (!run_rounds(&g_array_index(parts, struct part, i).campaign, prefix, error))
			return false;
	}
	return true;
}

bool unskew_campaign_run(const struct campaign *campaign, GError **error)
{
	g_autofree char *directory =
		campaign->keep ? g_strdup(campaign->keep) :
				 g_build_filename(g_get_tmp_dir(), "unskew-XXXXXX", NULL);
	g_autoptr(GArray) parts = g_array_new(FALSE, TRUE, sizeof(struct part));
	const char *typed = campaign->options->event;
	g_auto(GStrv) events = typed ? unskew_event_split(typed, error) : NULL;
	int output;
	bool done;

	if ((typed && !events) || !plan(campaign, events, parts, error))
		return false;
	if (campaign->keep ? g_mkdir_with_parents(directory, 0777) : !g_mkdtemp(directory))
		return unskew_fail(error,
				   "cannot create %s: %s; name another directory with --keep",
				   directory, g_strerror(errno));
	/* The command's own output must not get into the report. */
	output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	dup2(STDERR_FILENO, STDOUT_FILENO);
	done = run_parts(parts, directory, error);
	dup2(output, STDOUT_FILENO);
	close(output);
	if (!campaign->keep)
		rmdir(directory);
	return done;
}
