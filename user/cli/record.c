// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/cli.h"
#include "cli/record_options.h"
#include "record/recorder.h"

static void print_warnings(const struct record_summary *summary)
{
	const u64 *losses = summary->losses;

	for (unsigned int i = 0; i < summary->warnings->len; i++)
		unskew_say("%s", (const char *)summary->warnings->pdata[i]);
	if (losses[LOSS_SAMPLES])
		unskew_say(
			"%" PRIu64
			" samples did not fit in the ring; raise -m or -c, or lower --stack-size",
			losses[LOSS_SAMPLES]);
	if (losses[LOSS_SIDEBAND])
		unskew_say(
			"%" PRIu64
			" records of mappings and tasks were lost, to load or to a CPU coming online; some samples may lack their binary",
			losses[LOSS_SIDEBAND]);
	if (losses[LOSS_TRACE])
		unskew_say("the trace buffer filled %" PRIu64 " times; enlarge it, as in -m ,64M",
			   losses[LOSS_TRACE]);
}

static void print_summary(const struct record_summary *summary, const char *event, const char *path)
{
	unskew_say("%" PRIu64 " samples of %s, %" PRIu64 " lost, throttled %" PRIu64
		   " times, %" PRIu64 " bytes in %s",
		   summary->samples, event, summary->losses[LOSS_SAMPLES],
		   summary->losses[LOSS_THROTTLES], summary->size, path);
}

static int record(const struct record_command *command)
{
	const struct record_options *options = &command->options;
	g_autoptr(GError) error = NULL;
	struct recorder *recorder = unskew_recorder_new(options, &error);
	struct record_summary summary;
	int status;

	if (!recorder)
		return unskew_exit_with(error);
	if (!options->event && !command->quiet)
		unskew_say("sampling %s; -e chooses another event",
			   unskew_recorder_event(recorder));

	if (!unskew_recorder_run(recorder, &summary, &error)) {
		status = unskew_exit_with(error);
		unskew_recorder_free(recorder);
		return status;
	}
	print_warnings(&summary);
	if (!command->quiet)
		print_summary(&summary, unskew_recorder_event(recorder), options->path);
	return unskew_recorder_free(recorder);
}

int unskew_cmd_record(int argc, char **argv)
{
	g_autofree char *arguments = g_strjoinv(" ", argv);
	g_autofree char *command_line = g_strconcat("unskew ", arguments, NULL);
	g_autoptr(GError) error = NULL;
	struct record_command command;
	int status = EXIT_DONE;

	if (!unskew_record_command_parse(&command, argc, argv, &error)) {
		status = unskew_exit_with(error);
	} else if (!command.answered) {
		command.options.command_line = command_line;
		status = record(&command);
	}
	unskew_record_command_clear(&command);
	return status;
}
