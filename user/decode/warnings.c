// SPDX-License-Identifier: GPL-2.0-or-later
/* What a decoding lacked, summed up once. */
#include "base/units.h"
#include "decode/decoder.h"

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
					"; the file there is another build, by its build-id or layout" :
					"");
	}
	if (missing->len > MAX_BINARIES_NAMED)
		g_string_append_printf(names, " and %u more", missing->len - MAX_BINARIES_NAMED);
	if (cost)
		g_ptr_array_add(
			warnings,
			g_strdup_printf(
				"missing binaries cost %.1f%% of the samples their stacks: %s; supply them with --binaries DIR or --symfs DIR",
				percent(cost, decoder->totals.samples), names->str));
}

static void warn_of_unverified(const struct decoder *decoder, GPtrArray *warnings)
{
	const GPtrArray *binaries = decoder->machine->binaries;
	const char *example = NULL;
	u32 count = 0;

	for (guint i = 0; i < binaries->len; i++) {
		const struct binary *binary = binaries->pdata[i];

		if (binary->elf && !binary->build_id.size && *binary->path == '/' &&
		    binary->sites && !count++)
			example = binary->path;
	}
	if (count)
		g_ptr_array_add(
			warnings,
			g_strdup_printf(
				"the capture has no build-id for %u of the binaries used, such as %s: they were taken by name, and must not have changed",
				count, example));
}

static void warn_of_trace(const struct decoder *decoder, GPtrArray *warnings)
{
	const struct trace_totals *totals = &decoder->tracer->totals;
	const GPtrArray *binaries = decoder->machine->binaries;
	g_autoptr(GString) names = g_string_new(NULL);
	u32 count = 0;

	for (guint i = 0; i < binaries->len; i++) {
		const struct binary *binary = binaries->pdata[i];

		if (binary->spans_cut && count++ < MAX_BINARIES_NAMED)
			g_string_append_printf(names, "%s%s", names->len ? ", " : "", binary->path);
	}
	if (count)
		g_ptr_array_add(
			warnings,
			g_strdup_printf(
				"the trace runs through %u missing binaries, where it cannot be followed: %s; supply them with --binaries DIR or --symfs DIR",
				count, names->str));
	if (totals->gaps || totals->counts.bad)
		g_ptr_array_add(warnings,
				g_strdup_printf("the trace has %" PRIu64 " packets, %" PRIu64
						" overflows and %" PRIu64
						" decoding errors; %" PRIu64 " gaps in all",
						totals->counts.packets, totals->counts.overflows,
						totals->counts.bad, totals->gaps));
	if (totals->disagreements)
		g_ptr_array_add(warnings,
				g_strdup_printf("the trace and the unwinder disagree in %" PRIu64
						" samples; see 'unskew check'",
						totals->disagreements));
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
		g_ptr_array_add(warnings, g_strdup(decoder->reader->warnings->pdata[i]));
	for (int kind = 0; kind < NR_LOSS_KINDS; kind++)
		if (losses[kind] && decoder->totals.losses[kind])
			g_ptr_array_add(warnings, g_strdup_printf("%" PRIu64 " %s",
								  decoder->totals.losses[kind],
								  losses[kind]));
	warn_of_missing(decoder, warnings);
	warn_of_unverified(decoder, warnings);
	if (decoder->tracer)
		warn_of_trace(decoder, warnings);
	return warnings;
}
