// SPDX-License-Identifier: GPL-2.0-or-later
/* What a decoding lacked, summed up once. */
#include "base/text.h"
#include "base/units.h"
#include "decode/decoder.h"
#include "image/sframe.h"

#define MAX_BINARIES_NAMED 5

static int by_samples_cut(const void *a, const void *b)
{
	return COMPARE((*(struct binary *const *)b)->samples_cut,
		       (*(struct binary *const *)a)->samples_cut);
}

static void warn_of_missing(const struct decoder *decoder, GPtrArray *warnings)
{
	g_autoptr(GPtrArray) missing = g_ptr_array_new();
	g_autoptr(GString) names = g_string_new(NULL);
	const GPtrArray *binaries = decoder->machine->binaries;
	u64 cost = 0;

	for (guint i = 0; i < binaries->len; i++)
		if (((struct binary *)binaries->pdata[i])->samples_cut)
			g_ptr_array_add(missing, binaries->pdata[i]);
	g_ptr_array_sort(missing, by_samples_cut);
	for (guint i = 0; i < missing->len; i++) {
		const struct binary *binary = missing->pdata[i];

		cost += binary->samples_cut;
		if (i < MAX_BINARIES_NAMED)
			g_string_append_printf(
				names, "%s%s (%.1f%%%s)", i ? ", " : "", binary->path,
				percent(binary->samples_cut, decoder->totals.samples),
				binary->replaced ?
					"; the file there is another build, by its build-id, inode, code or layout" :
					"");
	}
	if (missing->len > MAX_BINARIES_NAMED)
		g_string_append_printf(names, " and %u more", missing->len - MAX_BINARIES_NAMED);
	if (cost)
		unskew_text_add(
			warnings,
			"missing binaries cost %.1f%% of the samples their stacks: %s; supply them with --binaries DIR or --symfs DIR",
			percent(cost, decoder->totals.samples), names->str);
}

static bool is_taken_by_name(const struct binary *binary)
{
	return binary->elf && !binary->build_id.size && !binary->code_sum && !binary->embedded &&
	       *binary->path == '/' && binary->sites;
}

static bool is_unsure(const struct binary *binary)
{
	return (binary->unsure || binary->misplaced) && binary->sites;
}

static bool differs(const struct binary *binary)
{
	return binary->samples_differing;
}

/* One line for all the binaries that @applies to: @before, how many they are, and @after. */
static void warn_of_binaries(const struct decoder *decoder, GPtrArray *warnings,
			     bool (*applies)(const struct binary *binary), const char *before,
			     const char *after)
{
	const GPtrArray *binaries = decoder->machine->binaries;
	const char *example = NULL;
	u32 count = 0;

	for (guint i = 0; i < binaries->len; i++) {
		const struct binary *binary = binaries->pdata[i];

		if (applies(binary) && !count++)
			example = binary->path;
	}
	if (count)
		unskew_text_add(warnings, "%s %u of the binaries used, such as %s: %s", before,
				count, example, after);
}

static void warn_of_code(const struct decoder *decoder, GPtrArray *warnings)
{
	warn_of_binaries(decoder, warnings, is_taken_by_name, "the capture has no build-id for",
			 "they were taken by name, and must not have changed");
	warn_of_binaries(
		decoder, warnings, is_unsure, "another file may have run in the place of",
		"the inode, time or layout is not what was recorded, so stacks through them are not exact; supply the recorded files with --binaries DIR");
	warn_of_binaries(
		decoder, warnings, differs, "samples hold other code than",
		"it was patched, moved or replaced, so those stacks are not exact; if the file has changed, supply the recorded one with --binaries DIR");
	if (decoder->machine->cache.losses && !decoder->totals.losses[LOSS_SIDEBAND])
		unskew_text_add(
			warnings,
			"mapping records may have been lost, so stacks through older mappings are not exact from there on; record again, with a larger ring (-m) or on a quieter machine");
}

/* Only of tables that were asked for. */
static void warn_of_sframe(const struct decoder *decoder, GPtrArray *warnings)
{
	const GPtrArray *binaries = decoder->machine->binaries;

	for (guint i = 0; i < binaries->len; i++) {
		struct binary *binary = binaries->pdata[i];

		if (binary->sframe && unskew_sframe_problem(binary))
			unskew_text_add(warnings, "%s", unskew_sframe_problem(binary));
	}
}

static void warn_of_source(const struct decoder *decoder, GPtrArray *warnings)
{
	const struct binary *kernel = decoder->machine->kernel;
	const GPtrArray *binaries = decoder->machine->binaries;
	bool sought = kernel->lines_sought, found = kernel->lines_found;
	u32 problems = 0;

	for (guint i = 0; i < binaries->len; i++) {
		const struct binary *binary = binaries->pdata[i];

		sought |= binary->lines_sought;
		found |= binary->lines_found;
		if (binary->source_problem && problems++ < MAX_BINARIES_NAMED)
			unskew_text_add(warnings, "%s lacks inlined functions or source lines: %s",
					binary->path, binary->source_problem);
	}
	if (problems > MAX_BINARIES_NAMED)
		unskew_text_add(warnings, "so do %u more binaries", problems - MAX_BINARIES_NAMED);
	if (sought && !found && !problems && decoder->options->wants_lines)
		unskew_text_add(
			warnings,
			"there are no source lines, as none of this code has debug information; build it with -g, or supply its debug files with --binaries DIR");
}

static void warn_of_kallsyms(const struct decoder *decoder, GPtrArray *warnings)
{
	const char *problem = decoder->machine->symbols_problem;

	if (problem)
		unskew_text_add(warnings, "%s gives the kernel's code no names: %s",
				decoder->options->paths.kallsyms ?: "kallsyms", problem);
}

static void warn_of_time(const struct decoder *decoder, GPtrArray *warnings)
{
	const struct capture_info *info = &decoder->reader->info;
	const GArray *times = decoder->totals.pmu_times;
	bool several = !info->from_perf && info->events->len > 1 + !!decoder->options->trace.period;

	for (u32 i = 0; i < (several ? times->len : MIN(times->len, 1)); i++) {
		g_autofree char *counted =
			unskew_pmu_time_describe(&g_array_index(times, struct pmu_time, i));

		if (counted)
			unskew_text_add(warnings, "%s %s: " PMU_TIME_CAUSES,
					several ? info_event(info, i)->name : "the event", counted);
	}
}

static void warn_of_jit(const struct decoder *decoder, GPtrArray *warnings)
{
	const GPtrArray *of_files = decoder->machine->jits.warnings;
	const struct reader *reader = decoder->reader;

	for (guint i = 0; i < of_files->len; i++)
		unskew_text_add(warnings, "%s", (char *)of_files->pdata[i]);
	if (!decoder->totals.unnamed_jit)
		return;
	unskew_text_add(
		warnings,
		"%" PRIu64
		" samples (%.1f%%) have JIT code without a name; %shave the runtime write a perf map or a jitdump file, as with node --perf-prof, java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, or python -X perf",
		decoder->totals.unnamed_jit,
		percent(decoder->totals.unnamed_jit, decoder->totals.samples),
		reader->size || reader->info.from_perf ?
			"" :
			"name the capture with -i, as its JIT files cannot be read from a pipe, or ");
}

static void warn_of_trace(const struct decoder *decoder, GPtrArray *warnings)
{
	const struct trace_totals *totals = &decoder->tracer->totals;
	const GPtrArray *binaries = decoder->machine->binaries;
	g_autoptr(GString) names = g_string_new(NULL);
	u64 jit_spans = 0;
	u32 count = 0;

	for (guint i = 0; i < binaries->len; i++) {
		const struct binary *binary = binaries->pdata[i];

		if (binary->jit)
			jit_spans += binary->spans_cut;
		else if (binary->spans_cut && count++ < MAX_BINARIES_NAMED)
			g_string_append_printf(names, "%s%s", names->len ? ", " : "", binary->path);
	}
	if (count)
		unskew_text_add(
			warnings,
			"the trace runs through %u missing binaries, where it cannot be followed: %s; supply them with --binaries DIR or --symfs DIR",
			count, names->str);
	if (jit_spans)
		unskew_text_add(
			warnings,
			"the trace cannot be followed through JIT code %" PRIu64
			" times; have the runtime write a jitdump file, as with node --perf-prof",
			jit_spans);
	if (!totals->counts.branches && !totals->gaps && decoder->read_all)
		unskew_text_add(
			warnings,
			"the trace has no branches, as none of the traced code ran or no snapshot was taken; check what is traced, and record again");
	if (totals->gaps || totals->counts.bad)
		unskew_text_add(warnings,
				"the trace has %" PRIu64 " branches, %" PRIu64
				" overflows and %" PRIu64 " decoding errors; %" PRIu64
				" gaps in all",
				totals->counts.branches, totals->counts.overflows,
				totals->counts.bad, totals->gaps);
	if (totals->kernel_code_missing)
		unskew_text_add(
			warnings,
			"%" PRIu64
			" of those gaps are at kernel code that the capture lacks, such as a seccomp filter or a module that was starting; record outside the sandbox, and load modules first",
			totals->kernel_code_missing);
	if (totals->disagreements)
		unskew_text_add(warnings,
				"the trace and the unwinder disagree in %" PRIu64
				" samples; see 'unskew check'",
				totals->disagreements);
}

GPtrArray *unskew_decoder_warnings(const struct decoder *decoder)
{
	static const char *const losses[NR_LOSS_KINDS] = {
		[LOSS_SAMPLES] =
			"samples were lost while recording; use a larger ring (-m) or a longer period",
		[LOSS_THROTTLES] = "times the kernel throttled the event; use a longer period",
		[LOSS_SIDEBAND] =
			"mapping or task records were lost, so some symbols may be missing or wrong",
		[LOSS_TRACE] = "times the trace buffer was full",
	};
	GPtrArray *warnings = g_ptr_array_new_with_free_func(g_free);

	for (guint i = 0; i < decoder->reader->warnings->len; i++)
		unskew_text_add(warnings, "%s", (char *)decoder->reader->warnings->pdata[i]);
	for (int kind = 0; kind < NR_LOSS_KINDS; kind++)
		if (losses[kind] && decoder->totals.losses[kind])
			unskew_text_add(warnings, "%" PRIu64 " %s", decoder->totals.losses[kind],
					losses[kind]);
	warn_of_time(decoder, warnings);
	if (percent(decoder->totals.ends[END_STACK_SWITCH], decoder->totals.samples) >= 1)
		unskew_text_add(
			warnings,
			"%.1f%% of the stacks end where the program switches to another stack; record with --fp, --lbr call-stack or --pt to carry them on",
			percent(decoder->totals.ends[END_STACK_SWITCH], decoder->totals.samples));
	unskew_filter_warn(decoder, warnings);
	warn_of_missing(decoder, warnings);
	warn_of_code(decoder, warnings);
	warn_of_sframe(decoder, warnings);
	warn_of_source(decoder, warnings);
	warn_of_kallsyms(decoder, warnings);
	warn_of_jit(decoder, warnings);
	if (decoder->tracer)
		warn_of_trace(decoder, warnings);
	return warnings;
}
