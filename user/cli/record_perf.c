// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/parse.h"
#include "cli/record_perf.h"
#include "recorder/event_list.h"
#include "recorder/trial.h"

/* A perf record's size has 16 bits. */
#define PERF_MAX_STACK_SIZE 65528U
#define NEEDS_NO_QUOTES G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=.,:/@%"

static void add_word(GString *line, const char *word)
{
	g_autofree char *quoted = g_shell_quote(word);

	g_string_append_printf(line, " %s",
			       *word && !word[strspn(word, NEEDS_NO_QUOTES)] ? word : quoted);
}

static void add_option(GString *line, const char *option, const char *value)
{
	add_word(line, option);
	add_word(line, value);
}

static void add_term(GString *event, const char *term)
{
	if (!g_str_has_suffix(event->str, "/"))
		g_string_append(event, "//");
	g_string_truncate(event, event->len - 1);
	g_string_append_printf(event, "%s%s/", g_str_has_suffix(event->str, "/") ? "" : ",", term);
}

/* perf would give a clock the counters' period and their LBR. */
static void set_clock_apart(GString *text, const struct event *clock,
			    const struct record_options *options)
{
	if (!options->period && !options->frequency && !clock->period && !clock->frequency)
		add_term(text, "freq=" G_STRINGIFY(DEFAULT_CLOCK_FREQUENCY));
	if (options->lbr != LBR_OFF)
		add_term(text, options->lbr == LBR_ANY ? "branch_type=no" : "call-graph=no");
}

/* Where the CPU needs a helper beside mem-loads, perf wants to be told, in a group. */
static void add_event(GString *line, const struct event *event,
		      const struct record_options *options, bool any_counter)
{
	g_autoptr(GString) text = g_string_new(event->stem);

	if (event->is_clock && any_counter)
		set_clock_apart(text, event, options);
	if (!g_str_has_suffix(text->str, "/"))
		g_string_append_c(text, ':');
	if (event->user != event->kernel)
		g_string_append_c(text, event->user ? 'u' : 'k');
	g_string_append_len(text, event->level_is_open ? "P" : "ppp",
			    event->level_is_open ? 1 : event->precise);
	if (g_str_has_suffix(text->str, ":"))
		g_string_truncate(text, text->len - 1);
	if (event->counters[0].helper) {
		g_autofree char *leader =
			g_strdup_printf("{%s/mem-loads-aux/,", event->counters[0].pmu);

		g_string_append_c(g_string_prepend(text, leader), '}');
	}
	add_option(line, "-e", text->str);
}

/* perf has other default rates, so unskew's are spelled out. */
static void add_events(GString *line, const struct record_options *options)
{
	bool has_rate = options->period || options->frequency, any_counter = false;
	struct event_list list;

	/* The recorder has parsed them before it missed the module. */
	unskew_event_list_parse(&list, PMU_DIRECTORY, unskew_events_asked_for(options), NULL);
	for (unsigned int i = 0; i < list.nr; i++)
		any_counter |= !list.events[i].is_clock;
	for (unsigned int i = 0; i < list.nr; i++)
		add_event(line, &list.events[i], options, any_counter);
	if (options->period || (!has_rate && any_counter))
		g_string_append_printf(line, " -c %" PRIu64, options->period ?: DEFAULT_PERIOD);
	else
		g_string_append_printf(line, " -F %" PRIu64,
				       options->frequency ?: DEFAULT_CLOCK_FREQUENCY);
	unskew_event_list_clear(&list);
}

static void add_trace(GString *line, const struct record_options *options)
{
	static const char *const timings[] = { [PT_TIMING_TSC] = "tsc,mtc=0",
					       [PT_TIMING_MTC] = "mtc",
					       [PT_TIMING_CYC] = "cyc",
					       [PT_TIMING_DEFAULT] = "" };
	const char *timing = timings[options->pt_timing];

	if (options->pt == PT_OFF)
		return;
	g_string_append_printf(line, " -e intel_pt/%s%s%s/%s", timing,
			       *timing && options->pt_noretcomp ? "," : "",
			       options->pt_noretcomp ? "noretcomp" : "",
			       options->pt_kernel ? " --kcore" : "u");
	if (options->pt == PT_SNAPSHOT)
		g_string_append(line, " --snapshot=e");
}

/* perf takes one source of callers, so one that was asked for goes before the stack copy. */
static void add_callers(GString *line, const struct recording *recording)
{
	const struct record_options *options = &recording->options;
	u32 size = MIN((options->stack_size + 7) / 8 * 8, PERF_MAX_STACK_SIZE);

	if (options->lbr == LBR_CALL_STACK)
		g_string_append(line, " --call-graph lbr");
	else if (options->fp || (options->callchain &&
				 !(size && (recording->stack_size || recording->call_graph))))
		g_string_append(line, " --call-graph fp");
	else if (size)
		g_string_append_printf(line, " --call-graph dwarf,%u", size);
	if (options->lbr == LBR_ANY)
		g_string_append(line, " -b");
}

static void add_regs(GString *line, u32 regs)
{
	const char *separator = " --user-regs=";

	for (int reg = 0; reg < NR_REGS; reg++) {
		if (!(regs & BIT(reg)))
			continue;
		g_string_append_printf(line, "%s%s", separator, unskew_reg_names[reg]);
		separator = ",";
	}
}

static void add_list(GString *line, const char *option, const GArray *list)
{
	for (unsigned int i = 0; list && i < list->len; i++)
		g_string_append_printf(line, "%s%u", i ? "," : option, list_item(list, i));
}

static void add_buffers(GString *line, const struct record_options *options)
{
	if (options->ring_size || options->trace_size)
		g_string_append(line, " -m ");
	if (options->ring_size)
		g_string_append_printf(line, "%u", options->ring_size / CAPTURE_PAGE_SIZE);
	if (options->trace_size)
		g_string_append_printf(line, ",%u", options->trace_size / CAPTURE_PAGE_SIZE);
}

char *unskew_recording_as_perf(const struct recording *recording, const char *output)
{
	const struct record_options *options = &recording->options;
	GString *line = g_string_new("perf record");

	add_events(line, options);
	add_trace(line, options);
	add_callers(line, recording);
	add_regs(line, options->user_regs);
	if (options->data)
		g_string_append(line, " -d -W");
	if (options->all_cpus)
		g_string_append(line, " -a");
	add_list(line, " -C ", options->cpus);
	add_list(line, " -p ", options->pids);
	add_list(line, " -t ", options->tids);
	add_buffers(line, options);
	if (output)
		add_option(line, "-o", output);
	if (options->command)
		g_string_append(line, " --");
	for (char **word = options->command; word && *word; word++)
		add_word(line, *word);
	return g_string_free(line, FALSE);
}
