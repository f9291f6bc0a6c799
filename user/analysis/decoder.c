// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/decoder.h"

#define PROGRESS_INTERVAL 4096
#define MAX_BINARIES_NAMED 5

struct decoder *unskew_decoder_open(const char *path, const struct decoder_options *options,
				    GError **error)
{
	struct reader *reader = unskew_reader_open(path, error);
	struct decoder *decoder;

	if (!reader)
		return NULL;
	decoder = g_new0(struct decoder, 1);
	decoder->options = options;
	decoder->reader = reader;
	decoder->machine = unskew_machine_new(&options->paths);
	decoder->evidence.foreign = reader->info.arch && strcmp(reader->info.arch, "x86_64") != 0;
	return decoder;
}

void unskew_decoder_close(struct decoder *decoder)
{
	unskew_evidence_clear(&decoder->evidence);
	unskew_stack_clear(&decoder->stack);
	unskew_machine_free(decoder->machine);
	unskew_reader_close(decoder->reader);
	g_free(decoder);
}

static bool is_missing(const struct binary *binary)
{
	return binary->kind == BINARY_FILE && !binary->elf;
}

static void count_sample(struct decoder *decoder)
{
	const struct stack *stack = &decoder->stack;
	struct totals *totals = &decoder->totals;

	totals->samples++;
	totals->verdicts[stack->verdict]++;
	totals->ends[stack->end]++;
	for (u32 i = 0; i < stack->nr && stack->end != END_ROOT; i++) {
		const struct site *site = stack->frames[i].site;

		if (site && is_missing(site->binary)) {
			site->binary->samples_cut++;
			break;
		}
	}
	if (decoder->options->progress && !(totals->samples % PROGRESS_INTERVAL))
		decoder->options->progress(decoder->reader->position, decoder->reader->size);
}

static void decode_sample(struct decoder *decoder, const struct record *record)
{
	struct evidence *evidence = &decoder->evidence;

	decoder->record = record;
	decoder->thread = unskew_machine_thread(decoder->machine, record->pid, record->tid);
	evidence->sample = &record->sample;
	evidence->event = info_event(&decoder->reader->info, record->sample.event);
	evidence->space = decoder->thread->space;
	unskew_reconcile(evidence, decoder->options->method, &decoder->stack);
	count_sample(decoder);
}

bool unskew_decoder_next(struct decoder *decoder, GError **error)
{
	const struct record *record;

	while ((record = decoder->reader->next(decoder->reader, error))) {
		unskew_machine_apply(decoder->machine, record);
		if (record->type == RECORD_LOSS)
			decoder->totals.losses[record->loss.kind] += record->loss.count;
		if (record->type == RECORD_SAMPLE) {
			decode_sample(decoder, record);
			return true;
		}
	}
	return false;
}

static int by_samples_cut(const void *a, const void *b)
{
	return COMPARE((*(struct binary *const *)b)->samples_cut,
		       (*(struct binary *const *)a)->samples_cut);
}

static double percent_of_samples(const struct decoder *decoder, u64 count)
{
	return 100.0 * (double)count / (double)decoder->totals.samples;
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
				percent_of_samples(decoder, binary->samples_cut),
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
				percent_of_samples(decoder, cost), names->str));
}

static void warn_of_unverified(const struct decoder *decoder, GPtrArray *warnings)
{
	const GPtrArray *binaries = decoder->machine->binaries;
	const char *example = NULL;
	u32 count = 0;

	for (guint i = 0; i < binaries->len; i++) {
		const struct binary *binary = binaries->pdata[i];

		if (binary->elf && !binary->build_id.size && *binary->path == '/' &&
		    g_hash_table_size(binary->sites) && !count++)
			example = binary->path;
	}
	if (count)
		g_ptr_array_add(
			warnings,
			g_strdup_printf(
				"the capture has no build-id for %u of the binaries used, such as %s: they were taken by name, and must not have changed",
				count, example));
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
	return warnings;
}
