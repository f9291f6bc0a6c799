// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/record_options.h"
#include "cli/record_perf.h"
#include "recorder/device.h"
#include "recorder/recorder.h"

static void print_warnings(const struct record_summary *summary, const struct event_list *list)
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
	for (unsigned int i = 0; i < list->nr; i++) {
		g_autofree char *counted = unskew_pmu_time_describe(&summary->events[i].pmu_time);

		if (counted)
			unskew_say("%s %s: " PMU_TIME_CAUSES,
				   list->nr > 1 ? list->events[i].name : "the event", counted);
	}
}

static void print_counts(const struct event_summary *counts, const char *name, const char *tail)
{
	g_autofree char *counted = unskew_pmu_time_describe(&counts->pmu_time);

	unskew_say("%" PRIu64 " samples of %s, %" PRIu64 " lost, throttled %" PRIu64 " times%s%s%s",
		   counts->samples, name, counts->lost, counts->throttles, counted ? ", " : "",
		   counted ?: "", tail);
}

static void print_summary(const struct record_summary *summary, const struct event_list *list,
			  const char *path)
{
	g_autofree char *file = g_strdup_printf(", %" PRIu64 " bytes in %s", summary->size, path);
	g_autofree char *several = g_strdup_printf("%u events", list->nr);
	struct event_summary all = { summary->samples, summary->losses[LOSS_SAMPLES],
				     summary->losses[LOSS_THROTTLES], summary->pmu_time };

	for (unsigned int i = 0; i < list->nr && list->nr > 1; i++)
		print_counts(&summary->events[i], list->events[i].name, "");
	print_counts(&all, list->nr > 1 ? several : list->events[0].name, file);
}

static void print_choice(const struct event *event, bool is_default)
{
	if (is_default)
		unskew_say("sampling %s; -e chooses another event", event->name);
	else if (event->level_is_open)
		unskew_say("sampling %s", event->name);
	if (event->level_reason)
		unskew_say("precise level %u was taken, as %s", event->precise,
			   event->level_reason);
}

static int refuse(const struct recording *recording, const char *output, const GError *error)
{
	int status = unskew_exit_with(error);

	if (unskew_device_error_is_absence(error)) {
		g_autofree char *line = unskew_recording_as_perf(recording, output);

		unskew_say(
			"perf needs no module, and unskew reads its file, but no precise stack in it can be exact:");
		/* As it is, for pasting: unskew_say() would escape parts of it. */
		fprintf(stderr, "  %s\n", line);
	}
	return status;
}

/* @output is as it was typed, or NULL. */
static int record(const struct recording *recording, const char *output, bool quiet)
{
	const struct record_options *options = &recording->options;
	g_autoptr(GError) error = NULL;
	struct recorder *recorder = unskew_recorder_new(options, &error);
	const struct event_list *list;
	struct record_summary summary;
	int status;

	if (!recorder)
		return refuse(recording, output, error);
	list = unskew_recorder_events(recorder);
	for (unsigned int i = 0; i < list->nr && !quiet; i++)
		print_choice(&list->events[i], !options->event);

	if (!unskew_recorder_run(recorder, &summary, &error)) {
		status = unskew_exit_with(error);
		unskew_recorder_free(recorder);
		return status;
	}
	print_warnings(&summary, list);
	if (!quiet)
		print_summary(&summary, list, options->path);
	return unskew_recorder_free(recorder);
}

int unskew_cmd_record(int argc, char **argv)
{
	g_auto(recording_t) recording = { 0 };
	char *output = NULL;
	bool quiet = false;
	const struct cli_option options[] = {
		{ 'o', "output", "FILE",
		  "the capture, or - for standard output (default: " DEFAULT_CAPTURE ")",
		  .text = &output },
		{ 'q', "quiet", NULL, "print only warnings and errors", .set = &quiet },
		{},
	};
	g_auto(command_line_t) line = {
		.arguments = "[OPTIONS] [-- CMD...]",
		.summary =
			"Samples CMD with its threads and children, or with -p, -t, -a or -C those targets until\n"
			"CMD ends or Ctrl-C is pressed.",
		.examples =
			"  unskew record -- ./program\n"
			"  unskew record -e cycles:upp -c 100003 --lbr any -p 1234 -- sleep 10\n"
			"  unskew record -e cycles:pp -a --fp -o system.usk -- sleep 5\n"
			"  unskew record -e cycles:upp,mem-loads/period=1009/upp -d -- ./program\n"
			"  unskew record -e instructions:upp --pt --embed -- ./program\n",
		.runs_command = true,
	};
	g_autoptr(GError) error = NULL;

	unskew_recording_add_options(&recording, &line);
	unskew_options_add(&line, options);
	if (!unskew_options_parse(&line, argc, argv, &error) ||
	    !unskew_recording_read(&recording, &line, argv, &error))
		return unskew_exit_with(error);
	recording.options.path = output ?: DEFAULT_CAPTURE;
	return record(&recording, output, quiet);
}
