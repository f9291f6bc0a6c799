// SPDX-License-Identifier: GPL-2.0-or-later
#include <uapi/unskew.h>

#include "base/parse.h"
#include "cli/record_habits.h"
#include "cli/record_options.h"
#include "recorder/sysfs.h"

#define MAX_FP_FRAME (1U << 30)

void unskew_recording_add_options(struct recording *recording, struct command_line *line)
{
	struct record_options *options = &recording->options;
	const struct cli_option table[] = {
		{ 'e', "event", "EVENTS",
		  "as perf spells them (default: cycles in user code; record takes the best level)",
		  .texts = &recording->events },
		{ 'd', "data", NULL,
		  "keep the address, latency and source of a sampled load or store",
		  .set = &options->data },
		{ 'c', "count", "PERIOD",
		  "events between samples (default: " G_STRINGIFY(DEFAULT_PERIOD) ")",
		  .text = &recording->period },
		{ 'F', "freq", "HZ",
		  "samples a second instead, or max (default for cpu-clock: 999)",
		  .text = &recording->frequency },
		{ 'p', "pid", "PIDS", "running processes, with their new threads and children",
		  .texts = &recording->pids },
		{ 't', "tid", "TIDS", "running threads, alone", .texts = &recording->tids },
		{ 'a', "all-cpus", NULL, "everything on all CPUs", .set = &options->all_cpus },
		{ 'C', "cpu", "CPUS", "everything on these CPUs, such as 0,2-3",
		  .texts = &recording->cpus },
		{ 0, "stack-size", "BYTES", "stack to copy, up to 1M; 0 for none (default: 64k)",
		  .text = &recording->stack_size },
		{ 0, "user-regs", "LIST",
		  "registers to keep beyond those that unwinding needs; '?' lists them",
		  .texts = &recording->regs },
		{ 0, "fp", NULL, "walk the frame pointers too", .set = &options->fp },
		{ 0, "fp-max-frame", "BYTES",
		  "keep that walk to one stack, and end it at a frame this large",
		  .text = &recording->fp_max_frame },
		{ 'g', "callchain", NULL, "keep the kernel's own user callchain too, for check",
		  .set = &options->callchain },
		{ 0, "lbr", "any|call-stack", "keep the last branches, or the CPU's own call stack",
		  .text = &recording->lbr },
		{ 0, "pt", "snapshot",
		  "trace user code with Intel PT; a snapshot keeps only the last buffer",
		  .text = &recording->pt, .bare = "full" },
		{ 0, "pt-kernel", NULL, "trace the kernel too, and store all of its code",
		  .set = &options->pt_kernel },
		{ 0, "pt-timing", "tsc|mtc|cyc",
		  "how finely to time the trace (default: mtc, if there is one)",
		  .text = &recording->pt_timing },
		{ 0, "pt-noretcomp", NULL, "put every return's target in the trace",
		  .set = &options->pt_noretcomp },
		{ 0, "embed", NULL, "store the binaries, so that the capture decodes anywhere",
		  .set = &options->embed },
		{ 'm', "mmap-pages", "RING[,TRACE]",
		  "each CPU's buffers, in pages or as a size such as 8M",
		  .texts = &recording->buffers },
		{ 0, "call-graph", "dwarf[,SIZE]|fp|lbr",
		  "perf's names for --stack-size, --fp and --lbr call-stack",
		  .text = &recording->call_graph },
		{ 'b', "branch-any", NULL, "perf's name for --lbr any",
		  .set = &recording->branches },
		{},
	};

	unskew_options_add(line, table);
}

static bool read_rate(const struct recording *recording, struct record_options *options,
		      GError **error)
{
	const char *frequency = recording->frequency;

	if (recording->period && frequency)
		return unskew_misuse(error, "-c and -F both set the rate; give one of them");
	if (recording->period)
		return unskew_parse_number("-c", recording->period, 1, INT64_MAX, &options->period,
					   error);
	if (frequency && unskew_parse_is(frequency, "max")) {
		s64 limit = unskew_sysfs_number(INT64_MAX, MAX_RATE_PATH);

		options->frequency = MIN(limit, UNSKEW_MAX_FREQUENCY);
		return true;
	}
	return !frequency || unskew_parse_number("-F", frequency, 1, UNSKEW_MAX_FREQUENCY,
						 &options->frequency, error);
}

static bool read_list(const char *what, char **texts, u32 min, u32 max, GArray **list,
		      GError **error)
{
	if (!texts)
		return true;
	*list = g_array_new(FALSE, FALSE, sizeof(u32));
	for (; *texts; texts++)
		if (!unskew_parse_numbers(what, *texts, min, max, *list, error))
			return false;
	unskew_list_make_set(*list);
	return true;
}

static bool read_size(const char *what, const char *text, u32 max, u32 *size, GError **error)
{
	u64 bytes = *size;

	if (text && !unskew_parse_size(what, text, 1, max, &bytes, error))
		return false;
	*size = bytes;
	return true;
}

/* As perf does, this rounds up to a power of two. An empty size stays at its default. */
static bool read_buffer(const char *text, u32 *size, GError **error)
{
	u64 bytes;

	if (!text || unskew_parse_is(text, ""))
		return true;
	if (!unskew_parse_size("-m", text, CAPTURE_PAGE_SIZE, UNSKEW_MAX_RING_SIZE, &bytes, error))
		return false;
	for (*size = CAPTURE_PAGE_SIZE; *size < bytes;)
		*size *= 2;
	return bytes || unskew_misuse(error, "-m: a buffer cannot be empty; give a page or more");
}

static bool read_buffers(char **texts, struct record_options *options, GError **error)
{
	for (; texts && *texts; texts++) {
		g_auto(GStrv) sizes = g_strsplit(*texts, ",", 2);

		if (*sizes && (!read_buffer(sizes[0], &options->ring_size, error) ||
			       !read_buffer(sizes[1], &options->trace_size, error)))
			return false;
		if (!options->ring_size && !options->trace_size)
			return unskew_misuse(error,
					     "-m: the size is missing; write it like 1024 or 8M");
	}
	return true;
}

static bool read_regs(char **texts, u32 *all, GError **error)
{
	for (u32 regs; texts && *texts; texts++) {
		if (strchr(*texts, '?')) {
			for (int reg = 0; reg < NR_REGS; reg++)
				printf("%s%c", unskew_reg_names[reg],
				       reg + 1 < NR_REGS ? ' ' : '\n');
			unskew_exit(EXIT_DONE);
		}
		if (!unskew_parse_regs(*texts, &regs, error))
			return false;
		*all |= regs;
	}
	return true;
}

static bool read_modes(const struct recording *recording, struct record_options *options,
		       GError **error)
{
	static const char *const lbr_modes[] = { "any", "call-stack" };
	static const char *const pt_modes[] = { [PT_FULL] = "full", [PT_SNAPSHOT] = "snapshot" };
	static const char *const timings[] = { "tsc", "mtc", "cyc" };
	u32 lbr = 0, pt = PT_OFF, timing = PT_TIMING_DEFAULT;

	if (!unskew_parse_choice("--lbr", recording->lbr, lbr_modes, ARRAY_SIZE(lbr_modes), &lbr,
				 error) ||
	    !unskew_parse_choice("--pt", recording->pt, pt_modes, ARRAY_SIZE(pt_modes), &pt,
				 error) ||
	    !unskew_parse_choice("--pt-timing", recording->pt_timing, timings, ARRAY_SIZE(timings),
				 &timing, error))
		return false;
	options->lbr = recording->lbr ? LBR_ANY + lbr : LBR_OFF;
	options->pt = pt;
	options->pt_timing = timing;
	return true;
}

static bool options_agree(const struct record_options *options, GError **error)
{
	if (!!options->pids + !!options->tids + options_cpu_wide(options) > 1)
		return unskew_misuse(error,
				     "-p, -t and -a or -C exclude each other; give one of them");
	if (!options->command && !options_attach(options))
		return unskew_misuse(
			error, "there is nothing to record; give -- CMD, or -p, -t, -a or -C");
	if (!options->fp_max_frame)
		return unskew_misuse(error,
				     "--fp-max-frame 0 allows no frame; give a size such as 64k");
	if (options->pt == PT_OFF &&
	    (options->pt_noretcomp || options->pt_kernel || options->trace_size ||
	     options->pt_timing != PT_TIMING_DEFAULT))
		return unskew_misuse(error, "the trace's options need a trace; add --pt");
	if (options->pt_kernel && options->pt_timing == PT_TIMING_TSC)
		return unskew_misuse(
			error,
			"--pt-kernel needs finer timing than tsc, to tell when code was patched; use --pt-timing mtc");
	if (options->pt == PT_FULL && options->command &&
	    unskew_parse_is(*options->command, "snapshot"))
		return unskew_misuse(
			error,
			"'snapshot' would be run as the command; write --pt=snapshot, or its path");
	return true;
}

bool unskew_recording_read(struct recording *recording, const struct command_line *line,
			   char **argv, GError **error)
{
	struct record_options *options = &recording->options;
	g_autofree char *arguments = g_strjoinv(" ", argv);

	options->command_line = recording->command_line = g_strconcat("unskew ", arguments, NULL);
	options->command = line->command && *line->command ? line->command : NULL;
	options->stack_size = DEFAULT_STACK_SIZE;
	options->fp_max_frame = DEFAULT_FP_MAX_FRAME;
	if (!unskew_recording_translate(recording, error))
		return false;
	options->event = recording->sampled;
	options->fp_switches = options->fp && !recording->fp_max_frame;
	options->fp |= !!recording->fp_max_frame;
	return read_regs(recording->regs, &options->user_regs, error) &&
	       read_rate(recording, options, error) &&
	       read_list("-p", recording->pids, 1, INT32_MAX, &options->pids, error) &&
	       read_list("-t", recording->tids, 1, INT32_MAX, &options->tids, error) &&
	       read_list("-C", recording->cpus, 0, MAX_CPUS - 1, &options->cpus, error) &&
	       read_size(recording->call_graph ? "the stack's size" : "--stack-size",
			 recording->stack_size, MAX_STACK_COPY, &options->stack_size, error) &&
	       read_size("--fp-max-frame", recording->fp_max_frame, MAX_FP_FRAME,
			 &options->fp_max_frame, error) &&
	       read_buffers(recording->buffers, options, error) &&
	       read_modes(recording, options, error) && options_agree(options, error);
}

void unskew_recording_clear(struct recording *recording)
{
	g_clear_pointer(&recording->options.pids, g_array_unref);
	g_clear_pointer(&recording->options.tids, g_array_unref);
	g_clear_pointer(&recording->options.cpus, g_array_unref);
	g_free(recording->command_line);
	g_free(recording->sampled);
}
