// SPDX-License-Identifier: GPL-2.0-or-later
/* The recordings of "compare -- CMD". */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "analysis/comparison.h"
#include "cli/cli.h"
#include "cli/compare_record.h"
#include "record/machine.h"
#include "record/parse.h"
#include "record/recorder.h"

#define MAX_PRECISE 3

GArray *unskew_campaign_levels(const char *text, GError **error)
{
	g_autoptr(GArray) levels = g_array_new(FALSE, FALSE, sizeof(u32));
	g_auto(GStrv) words = g_strsplit(text ?: "", ",", -1);
	int highest = unskew_machine_max_precise();

	for (char **word = words; *word; word++) {
		u64 level;

		if (!unskew_parse_number("--levels", *word, 0, MAX_PRECISE, &level, error))
			return NULL;
		g_array_append_vals(levels, &(u32){ level }, 1);
	}
	if (levels->len)
		return g_steal_pointer(&levels);
	if (highest < 1) {
		unskew_fail(
			error,
			"this machine has no precise events to compare; see 'unskew doctor', or give captures from another");
		return NULL;
	}
	for (u32 level = 0; level <= (u32)highest; level++)
		g_array_append_val(levels, level);
	return g_steal_pointer(&levels);
}

/* The recorder changes these for itself, and the next run's command must not inherit that. */
static const int ignored_signals[] = { SIGPIPE, SIGXFSZ, SIGHUP };

struct heritage {
	int priority;
	struct rlimit files;
	struct sigaction actions[ARRAY_SIZE(ignored_signals)];
};

static void save(struct heritage *heritage)
{
	heritage->priority = getpriority(PRIO_PROCESS, 0);
	getrlimit(RLIMIT_NOFILE, &heritage->files);
	for (size_t i = 0; i < ARRAY_SIZE(ignored_signals); i++)
		sigaction(ignored_signals[i], NULL, &heritage->actions[i]);
}

static void restore(const struct heritage *heritage)
{
	setpriority(PRIO_PROCESS, 0, heritage->priority);
	setrlimit(RLIMIT_NOFILE, &heritage->files);
	for (size_t i = 0; i < ARRAY_SIZE(ignored_signals); i++)
		sigaction(ignored_signals[i], &heritage->actions[i], NULL);
}

/* The LBR counts the instructions of a window, so it is on wherever it can be. */
static struct recorder *start(struct record_options *options, const struct heritage *heritage,
			      GError **error)
{
	struct recorder *recorder;

	if (options->lbr || options->pt != PT_OFF)
		return unskew_recorder_new(options, error);
	options->lbr = LBR_ANY;
	recorder = unskew_recorder_new(options, NULL);
	if (recorder)
		return recorder;
	restore(heritage);
	options->lbr = LBR_OFF;
	return unskew_recorder_new(options, error);
}

static bool record(const struct campaign *campaign, u32 level, u32 repeat, const char *path,
		   GError **error)
{
	struct record_options options = campaign->options;
	g_autofree char *event = unskew_event_at_level(options.event ?: "cycles:u", level);
	struct record_summary summary;
	struct heritage heritage;
	struct recorder *recorder;
	bool recorded;
	int status;

	options.event = event;
	options.path = path;
	save(&heritage);
	recorder = start(&options, &heritage, error);
	if (!recorder)
		return false;
	recorded = unskew_recorder_run(recorder, &summary, error);
	status = unskew_recorder_free(recorder);
	restore(&heritage);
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

static bool run_once(const struct campaign *campaign, const char *directory, u32 index, u32 repeat,
		     GError **error)
{
	u32 level = g_array_index(campaign->levels, u32, index), set = 0;
	g_autofree char *path = NULL;
	bool done;

	for (u32 i = 0; i < index; i++)
		set += g_array_index(campaign->levels, u32, i) == level;
	path = g_strdup_printf("%s/set%u-precise%u-run%u.usk", directory, set + 1, level,
			       repeat + 1);
	done = record(campaign, level, repeat, path, error) &&
	       campaign->take(path, set, campaign->data, error);
	if (!campaign->keep)
		unlink(path);
	return done;
}

/* Each round starts one level later, so that no level always runs first, on cold caches. */
static bool run_rounds(const struct campaign *campaign, const char *directory, GError **error)
{
	u32 count = campaign->levels->len;

	for (u32 repeat = 0; repeat < campaign->repeats; repeat++)
		for (u32 i = 0; i < count; i++)
			if (!run_once(campaign, directory, (i + repeat) % count, repeat, error))
				return false;
	return true;
}

bool unskew_campaign_run(struct campaign *campaign, GError **error)
{
	g_autofree char *directory =
		campaign->keep ? g_strdup(campaign->keep) :
				 g_build_filename(g_get_tmp_dir(), "unskew-XXXXXX", NULL);
	int output;
	bool done;

	if (campaign->keep ? g_mkdir_with_parents(directory, 0777) : !g_mkdtemp(directory))
		return unskew_fail(error,
				   "cannot create %s: %s; name another directory with --keep",
				   directory, g_strerror(errno));
	/* The command's own output must not get into the report. */
	output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	dup2(STDERR_FILENO, STDOUT_FILENO);
	done = run_rounds(campaign, directory, error);
	dup2(output, STDOUT_FILENO);
	close(output);
	if (!campaign->keep)
		rmdir(directory);
	return done;
}
