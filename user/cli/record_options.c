// SPDX-License-Identifier: GPL-2.0-or-later
/* getopt_long() and not GOptionContext, which takes neither perf's -F99 nor a bare --pt CMD. */
#include <getopt.h>
#include <stdio.h>
#include <uapi/unskew.h>

#include "cli/record_options.h"
#include "record/parse.h"

enum long_option {
	OPTION_STACK_SIZE = 256,
	OPTION_USER_REGS,
	OPTION_FP,
	OPTION_FP_MAX_FRAME,
	OPTION_LBR,
	OPTION_PT,
	OPTION_PT_TIMING,
	OPTION_PT_NORETCOMP,
	OPTION_EMBED,
};

static const char short_options[] = "+:e:c:F:o:p:t:aC:m:qh";
static const struct option long_options[] = {
	{ "event", required_argument, NULL, 'e' },
	{ "count", required_argument, NULL, 'c' },
	{ "freq", required_argument, NULL, 'F' },
	{ "output", required_argument, NULL, 'o' },
	{ "pid", required_argument, NULL, 'p' },
	{ "tid", required_argument, NULL, 't' },
	{ "all-cpus", no_argument, NULL, 'a' },
	{ "cpu", required_argument, NULL, 'C' },
	{ "mmap-pages", required_argument, NULL, 'm' },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	{ "stack-size", required_argument, NULL, OPTION_STACK_SIZE },
	{ "user-regs", required_argument, NULL, OPTION_USER_REGS },
	{ "fp", no_argument, NULL, OPTION_FP },
	{ "fp-max-frame", required_argument, NULL, OPTION_FP_MAX_FRAME },
	{ "lbr", required_argument, NULL, OPTION_LBR },
	{ "pt", optional_argument, NULL, OPTION_PT },
	{ "pt-timing", required_argument, NULL, OPTION_PT_TIMING },
	{ "pt-noretcomp", no_argument, NULL, OPTION_PT_NORETCOMP },
	{ "embed", no_argument, NULL, OPTION_EMBED },
	{},
};

static const char help[] =
	"usage: unskew record [OPTIONS] [-- CMD...]\n"
	"\n"
	"Samples CMD with its threads and children, or with -p, -t, -a or -C those targets until\n"
	"CMD ends or Ctrl-C is pressed.\n"
	"\n"
	"  -e, --event EVENT        as perf spells it (default: the most precise user-mode cycles)\n"
	"  -c, --count PERIOD       events between samples (default: 2000003)\n"
	"  -F, --freq HZ            samples a second instead (default for cpu-clock: 999)\n"
	"  -o, --output FILE        the capture, or - for standard output (default: unskew.usk)\n"
	"  -p, --pid PIDS           running processes, with their new threads and children\n"
	"  -t, --tid TIDS           running threads, alone\n"
	"  -a, --all-cpus           everything on all CPUs\n"
	"  -C, --cpu CPUS           everything on these CPUs, such as 0,2-3\n"
	"      --stack-size BYTES   stack to copy, up to 1M; 0 for none (default: 64k)\n"
	"      --user-regs LIST     registers to keep beyond those that unwinding needs; '?' lists them\n"
	"      --fp                 walk the frame pointers too\n"
	"      --fp-max-frame BYTES end that walk at a frame this large (default: 1M)\n"
	"      --lbr any|call-stack keep the last branches, or the CPU's own call stack\n"
	"      --pt[=snapshot]      trace user code with Intel PT; a snapshot keeps only the last\n"
	"                           buffer, stored on SIGUSR2 and at the end\n"
	"      --pt-timing tsc|mtc|cyc  how finely to time the trace (default: mtc, if there is one)\n"
	"      --pt-noretcomp       put every return's target in the trace\n"
	"      --embed              store the binaries, so that the capture decodes anywhere\n"
	"  -m, --mmap-pages RING[,TRACE]  each CPU's buffers, in pages or as a size such as 8M\n"
	"  -q, --quiet              print only warnings and errors\n"
	"\n"
	"Examples:\n"
	"  unskew record -- ./program\n"
	"  unskew record -e cycles:upp -c 100003 --lbr any -p 1234 -- sleep 10\n"
	"  unskew record -e cycles:pp -a --fp -o system.usk -- sleep 5\n"
	"  unskew record -e instructions:upp --pt --embed -- ./program\n";

static bool parse_size(const char *what, const char *text, u32 max, u32 *size, GError **error)
{
	u64 bytes;

	if (!unskew_parse_size(what, text, 1, max, &bytes, error))
		return false;
	*size = bytes;
	return true;
}

/* As perf does, this rounds up to a power of two. An empty size stays at its default. */
static bool parse_buffer_size(char *text, u32 *size, GError **error)
{
	u64 bytes;

	if (!text || !*g_strstrip(text))
		return true;
	if (!unskew_parse_size("-m", text, CAPTURE_PAGE_SIZE, UNSKEW_MAX_RING_SIZE, &bytes, error))
		return false;
	for (*size = CAPTURE_PAGE_SIZE; *size < bytes;)
		*size *= 2;
	return bytes || unskew_misuse(error, "-m: a buffer cannot be empty; give a page or more");
}

static bool parse_buffers(struct record_options *options, const char *text, GError **error)
{
	g_auto(GStrv) sizes = g_strsplit(text, ",", 2);

	if (!*sizes)
		return unskew_misuse(error, "-m: the size is missing; write it like 1024 or 8M");
	return parse_buffer_size(sizes[0], &options->ring_size, error) &&
	       parse_buffer_size(sizes[1], &options->trace_size, error);
}

/* A repeated option adds to its list. */
static bool parse_list(const char *what, const char *text, u32 min, u32 max, GArray **list,
		       GError **error)
{
	g_autoptr(GArray) more = unskew_parse_list(what, text, min, max, error);

	if (!more)
		return false;
	for (unsigned int i = 0; *list && i < (*list)->len; i++) {
		if (!list_has(more, list_item(*list, i)))
			g_array_append_vals(more, &g_array_index(*list, u32, i), 1);
	}
	g_clear_pointer(list, g_array_unref);
	*list = g_steal_pointer(&more);
	return true;
}

static bool parse_user_regs(struct record_command *command, const char *text, GError **error)
{
	u32 regs;

	if (strchr(text, '?')) {
		for (int reg = 0; reg < NR_REGS; reg++)
			printf("%s%c", unskew_reg_names[reg], reg + 1 < NR_REGS ? ' ' : '\n');
		command->answered = true;
		return true;
	}
	if (!unskew_parse_regs(text, &regs, error))
		return false;
	command->options.user_regs |= regs;
	return true;
}

static bool take_mode(struct record_options *options, int option, const char *text, GError **error)
{
	static const char *const lbr_modes[] = { "any", "call-stack", NULL };
	static const char *const pt_modes[] = { "full", "snapshot", NULL };
	static const char *const timings[] = { "tsc", "mtc", "cyc", NULL };
	unsigned int index = 0;
	bool known;

	if (option == OPTION_LBR) {
		known = unskew_parse_choice("--lbr", text, lbr_modes, &index, error);
		options->lbr = LBR_ANY + index;
	} else if (option == OPTION_PT) {
		known = !text || unskew_parse_choice("--pt", text, pt_modes, &index, error);
		options->pt = PT_FULL + index;
	} else {
		known = unskew_parse_choice("--pt-timing", text, timings, &index, error);
		options->pt_timing = PT_TIMING_TSC + index;
	}
	return known;
}

static bool take_value(struct record_command *command, int option, const char *text, GError **error)
{
	struct record_options *options = &command->options;

	switch (option) {
	case 'e':
		if (options->event)
			return unskew_misuse(error,
					     "-e is given twice; record one event at a time");
		options->event = text;
		return true;
	case 'o':
		options->path = text;
		return true;
	case 'c':
		return unskew_parse_number("-c", text, 1, INT64_MAX, &options->period, error);
	case 'F':
		return unskew_parse_number("-F", text, 1, UNSKEW_MAX_FREQUENCY, &options->frequency,
					   error);
	case 'p':
		return parse_list("-p", text, 1, INT32_MAX, &options->pids, error);
	case 't':
		return parse_list("-t", text, 1, INT32_MAX, &options->tids, error);
	case 'C':
		return parse_list("-C", text, 0, MAX_CPUS - 1, &options->cpus, error);
	case 'm':
		return parse_buffers(options, text, error);
	case OPTION_STACK_SIZE:
		return parse_size("--stack-size", text, MAX_STACK_COPY, &options->stack_size,
				  error);
	case OPTION_FP_MAX_FRAME:
		options->fp = true;
		return parse_size("--fp-max-frame", text, 1U << 30, &options->fp_max_frame, error);
	case OPTION_USER_REGS:
		return parse_user_regs(command, text, error);
	default:
		return take_mode(options, option, text, error);
	}
}

static bool take_option(struct record_command *command, int option, const char *word,
			GError **error)
{
	struct record_options *options = &command->options;

	switch (option) {
	case ':':
		return unskew_misuse(error, "%s needs a value; see 'unskew record --help'", word);
	case '?':
		return unskew_misuse(
			error, "%s is not an option of record; see 'unskew record --help'", word);
	case 'h':
		fputs(help, stdout);
		command->answered = true;
		return true;
	case 'q':
		command->quiet = true;
		return true;
	case 'a':
		options->all_cpus = true;
		return true;
	case OPTION_FP:
		options->fp = true;
		return true;
	case OPTION_PT_NORETCOMP:
		options->pt_noretcomp = true;
		return true;
	case OPTION_EMBED:
		options->embed = true;
		return true;
	default:
		return take_value(command, option, optarg, error);
	}
}

static bool check(const struct record_options *options, GError **error)
{
	if (options->period && options->frequency)
		return unskew_misuse(error, "-c and -F both set the rate; give one of them");
	if (!!options->pids + !!options->tids + options_cpu_wide(options) > 1)
		return unskew_misuse(error,
				     "-p, -t and -a or -C exclude each other; give one of them");
	if (!options->command && !options_attach(options))
		return unskew_misuse(
			error, "there is nothing to record; give -- CMD, or -p, -t, -a or -C");
	if (!options->fp_max_frame)
		return unskew_misuse(error,
				     "--fp-max-frame 0 allows no frame; give a size such as 64k");
	if (options->pt == PT_OFF && (options->pt_noretcomp || options->trace_size ||
				      options->pt_timing != PT_TIMING_DEFAULT))
		return unskew_misuse(error, "the trace's options need a trace; add --pt");
	return true;
}

bool unskew_record_command_parse(struct record_command *command, int argc, char **argv,
				 GError **error)
{
	struct record_options *options = &command->options;

	*command = (struct record_command){};
	options->path = "unskew.usk";
	options->stack_size = DEFAULT_STACK_SIZE;
	options->fp_max_frame = DEFAULT_FP_MAX_FRAME;
	options->pt = PT_OFF;
	options->pt_timing = PT_TIMING_DEFAULT;

	while (!command->answered) {
		const char *word = argv[optind];
		int option = getopt_long(argc, argv, short_options, long_options, NULL);

		if (option == -1) {
			options->command = optind < argc ? argv + optind : NULL;
			return check(options, error);
		}
		if (!take_option(command, option, word, error))
			return false;
	}
	return true;
}

void unskew_record_command_clear(struct record_command *command)
{
	g_clear_pointer(&command->options.pids, g_array_unref);
	g_clear_pointer(&command->options.tids, g_array_unref);
	g_clear_pointer(&command->options.cpus, g_array_unref);
}
