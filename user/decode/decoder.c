// SPDX-License-Identifier: GPL-2.0-or-later
#include "decode/decoder.h"
#include "decode/label.h"
#include "image/kernel_file.h"
#include "reconcile/code_doubts.h"
#include "reconcile/empty_window.h"
#include "reconcile/meet_kernel.h"

#define PROGRESS_INTERVAL 256
#define CALLEE_SAVED_SIZE (6 * sizeof(u64))
#define TRACE_CONFIG_PASS_THROUGH BIT(0)
#define TRACE_CONFIG_BRANCHES BIT(13)

static void add_synthetic_event(struct capture_info *info, u64 period)
{
	bool kernel = trace_has_kernel(&info->trace);
	const char *name = kernel ? "instructions" : "instructions:u", *mark = "";
	struct event_info event = {
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_INSTRUCTIONS,
		.period = period,
		.user = true,
		.kernel = kernel,
	};

	for (guint i = 0; i < info->events->len; i++)
		if (!strcmp(info_event(info, i)->name, name))
			mark = " (itrace)";
	event.name = g_strconcat(name, mark, NULL);
	g_array_append_val(info->events, event);
}

/* Unless pass-through is set, the kernel turns branch tracing on whatever the config says. */
static bool trace_has_branches(const struct trace_info *trace)
{
	return !(trace->config & TRACE_CONFIG_PASS_THROUGH) ||
	       (trace->config & TRACE_CONFIG_BRANCHES);
}

static void widen(struct time_span *span, u64 time)
{
	span->first = span->last ? MIN(span->first, time) : time;
	span->last = MAX(span->last, time);
}

static bool find_span(struct decoder *decoder, GError **error)
{
	const struct record *record;
	struct reader *second;

	if (!unskew_time_ranges_are_relative(decoder->options->filter.times))
		return true;
	if (!decoder->reader->size)
		return unskew_misuse(
			error,
			"--time: the length of a pipe's recording is not known beforehand; give seconds, or name a file with -i");
	second = unskew_reader_reopen(decoder->reader, error);
	while (second && (record = second->next(second, error)))
		if (record->type == RECORD_SAMPLE ||
		    (decoder->options->trace.period && record->type == RECORD_SWITCH))
			widen(&decoder->sieve.span, record->time);
	unskew_reader_close(second);
	decoder->sieve.span_is_whole = true;
	return !*error;
}

static bool open_trace(struct decoder *decoder, GError **error)
{
	const struct tracer_options *options = &decoder->options->trace;
	struct reader *reader = decoder->reader, *second;
	const char *problem = NULL;

	if (!reader->info.trace.present)
		problem = "the capture has no Intel PT trace; record with --pt";
	else if (!trace_has_branches(&reader->info.trace))
		problem =
			"the trace was recorded without branches (branch=0), so it shows no calls; record it with the default terms, as in -e intel_pt//u";
	else if (!reader->size)
		problem = "a trace cannot be decoded from a pipe; name the file with -i";
	else if (!reader->info.trace.time_mult)
		problem =
			"the trace has no usable timestamps; record it on a machine with a stable TSC";
	if (problem && (options->period || options->listener.slice))
		return unskew_fail(error, "%s", problem);
	if (problem) {
		if (reader->info.trace.present)
			unskew_reader_warn(reader, "%s", problem);
		return true;
	}
	second = unskew_reader_reopen(reader, error);
	if (second && unskew_trace_store_fill(&decoder->traces, second, error))
		decoder->tracer = unskew_tracer_new(&decoder->traces, &reader->info,
						    decoder->machine, options);
	unskew_reader_close(second);
	if (decoder->tracer && unskew_tracer_needs_survey(decoder->tracer)) {
		second = unskew_reader_reopen(reader, error);
		if (!second ||
		    !unskew_tracer_survey(decoder->tracer, &decoder->traces, second, error))
			g_clear_pointer(&decoder->tracer, unskew_tracer_free);
		unskew_reader_close(second);
	}
	if (options->period)
		add_synthetic_event(&reader->info, options->period);
	decoder->synthetic_event = reader->info.events->len - 1;
	return decoder->tracer;
}

static bool check_vmlinux(const struct decoder *decoder, GError **error)
{
	const char *path = decoder->options->paths.vmlinux;

	return !path || unskew_kernel_file_check(path, &decoder->machine->kernel->build_id, error);
}

struct decoder *unskew_decoder_new(struct reader *reader, const struct decoder_options *options,
				   GError **error)
{
	struct decoder *decoder;

	if (!reader)
		return NULL;
	decoder = g_new0(struct decoder, 1);
	decoder->options = options;
	decoder->reader = reader;
	decoder->machine = unskew_machine_new(&options->paths);
	decoder->machine->jits.files.reader = reader;
	decoder->reconciler.evidence = &decoder->evidence;
	decoder->evidence.foreign = reader->info.arch && strcmp(reader->info.arch, "x86_64") != 0;
	decoder->event_labels = g_ptr_array_new();
	decoder->totals.pmu_times = g_array_new(FALSE, TRUE, sizeof(struct pmu_time));
	if (check_vmlinux(decoder, error) && find_span(decoder, error) &&
	    open_trace(decoder, error))
		return decoder;
	unskew_decoder_close(decoder);
	return NULL;
}

struct decoder *unskew_decoder_open(const char *path, const struct decoder_options *options,
				    GError **error)
{
	return unskew_decoder_new(unskew_reader_open(path, error), options, error);
}

void unskew_decoder_close(struct decoder *decoder)
{
	g_clear_pointer(&decoder->tracer, unskew_tracer_free);
	unskew_trace_store_clear(&decoder->traces);
	unskew_reconciler_clear(&decoder->reconciler);
	unskew_sieve_clear(&decoder->sieve);
	g_ptr_array_unref(decoder->event_labels);
	g_array_unref(decoder->totals.pmu_times);
	unskew_stack_clear(&decoder->stack);
	unskew_unhooked_clear(&decoder->unhooked);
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
	totals->exact_to_root += decoder->judgement.whole;
	totals->unnamed_jit += unskew_jit_lacks_name(decoder->machine, stack);
	totals->ends[stack->end]++;
	for (u32 i = 0; i < stack->nr && stack->end != END_ROOT; i++) {
		const struct site *site = stack->frames[i].site;

		if (site && is_missing(site->binary)) {
			site->binary->samples_cut++;
			break;
		}
	}
}

/*
 * A walk waits for memory at each frame before it knows where the next one is. But most frames
 * are where they were in the last sample, and those can be fetched all at once.
 */
static void prefetch_frames(const struct stack *last, const struct stack_copy *copy)
{
	for (u32 i = 0; i < last->nr; i++) {
		u64 slot = last->frames[i].cfa - sizeof(u64);

		if (!stack_copy_covers(copy, slot))
			continue;
		prefetch(copy->data + (slot - copy->base));
		if (stack_copy_covers(copy, slot - CALLEE_SAVED_SIZE))
			prefetch(copy->data + (slot - CALLEE_SAVED_SIZE - copy->base));
	}
}

static void decode_sample(struct decoder *decoder, const struct record *record)
{
	struct evidence *evidence = &decoder->evidence;

	prefetch_frames(&decoder->stack, &record->sample.user_stack);
	decoder->record = record;
	decoder->thread = unskew_machine_sampled(decoder->machine, record);
	evidence->event = info_event(&decoder->reader->info, record->sample.event);
	evidence->space = decoder->thread->space;
	evidence->sample = unskew_unhook(&decoder->unhooked, &record->sample, evidence->space);
	evidence->recorded = &record->sample;
	unskew_find_hidden_window(evidence);
	evidence->traced = NULL;
	if (decoder->tracer)
		evidence->traced =
			unskew_meet_both_traces(&decoder->reconciler, decoder->tracer, record);
	unskew_reconcile(&decoder->reconciler, decoder->options->method, &decoder->stack);
	if (decoder->options->method == METHOD_BEST)
		unskew_reconciler_learn(&decoder->reconciler, &decoder->stack);
}

/* A synthesized sample may have waited past an exec or an unmapping. Then it gets no user space. */
static struct space *space_for(const struct machine *machine, const struct synthesized *made)
{
	const struct thread *thread =
		g_hash_table_lookup(machine->threads, GUINT_TO_POINTER(made->tid));

	if (thread && space_site(thread->space, made->ip, false) == made->site)
		return thread->space;
	return machine->kernel_space;
}

static bool take_synthesized(struct decoder *decoder)
{
	const struct synthesized *made = &decoder->synthesized;
	const struct capture_info *info = &decoder->reader->info;
	struct record *record = &decoder->made_record;

	if (!decoder->tracer ||
	    !unskew_tracer_take(decoder->tracer, &decoder->synthesized, &decoder->stack))
		return false;
	record->pid = made->pid;
	record->tid = made->tid;
	record->cpu = made->cpu;
	record->time = made->time;
	record->sample.event = decoder->synthetic_event;
	record->sample.flags = SAMPLE_SYNTHESIZED;
	record->sample.ip = made->ip;
	record->sample.period = decoder->options->trace.period;
	decoder->made_thread = (struct thread){ made->pid, made->tid, made->comm,
						space_for(decoder->machine, made), false };
	decoder->record = record;
	decoder->thread = &decoder->made_thread;
	decoder->evidence.sample = &record->sample;
	decoder->evidence.recorded = NULL;
	decoder->evidence.event = info_event(info, record->sample.event);
	decoder->evidence.space = decoder->made_thread.space;
	decoder->evidence.traced = NULL;
	decoder->reconciler.kernel_trace = NULL;
	unskew_doubt_code(&decoder->evidence, &decoder->stack);
	return true;
}

static void report_progress(struct decoder *decoder)
{
	u64 position = decoder->reader->position;

	if (!decoder->options->progress || ++decoder->rounds % PROGRESS_INTERVAL)
		return;
	if (decoder->tracer)
		decoder->options->progress(unskew_tracer_position(decoder->tracer),
					   decoder->traces.size);
	else
		decoder->options->progress(position, decoder->reader->size);
}

static void update_kernel_sites(struct machine *machine, const struct record *record)
{
	const struct change_record *change = &record->change;
	struct binary *kernel = machine->kernel;

	if (record->type == RECORD_CODE)
		unskew_sites_reread(kernel, record->code.address, record->code.size,
				    kernel->code_replaced);
	if (record->type != RECORD_CHANGE)
		return;
	if (change->kind == CHANGE_PATCHED)
		unskew_sites_reread(kernel, change->address, 1, false);
	else if (change_frees(change) &&
		 unskew_sites_retire(kernel, change->address, change->address + change->size,
				     machine->heir))
		memset(machine->cache.entries, 0, sizeof(machine->cache.entries));
}

/* A perf.data has one time for all of its events. In a .usk, the worst of a round comes last. */
static void note_time(struct decoder *decoder, const struct pmu_time *time)
{
	const struct capture_info *info = &decoder->reader->info;
	GArray *times = decoder->totals.pmu_times;

	decoder->totals.pmu_time = *time;
	g_array_set_size(times, info->events->len);
	for (u32 event = 0; event < times->len; event++)
		if (info->from_perf || event == time->event)
			g_array_index(times, struct pmu_time, event) = *time;
}

static void apply(struct decoder *decoder, const struct record *record)
{
	if (decoder->tracer)
		unskew_tracer_apply(decoder->tracer, record);
	unskew_machine_apply(decoder->machine, record);
	update_kernel_sites(decoder->machine, record);
	unskew_jit_update_sites(decoder->machine);
	if (record->type == RECORD_LOSS)
		decoder->totals.losses[record->loss.kind] += record->loss.count;
	if (record->type == RECORD_PMU_TIME)
		note_time(decoder, &record->pmu_time);
}

static bool decode_next(struct decoder *decoder, GError **error)
{
	for (;;) {
		const struct record *record;

		report_progress(decoder);
		if (take_synthesized(decoder))
			return true;
		if (!decoder->waiting && !decoder->read_all) {
			decoder->waiting = unskew_jit_merge_next(&decoder->jit_merge,
								 decoder->reader,
								 &decoder->machine->jits, error);
			decoder->read_all = !decoder->waiting;
		}
		if (*error)
			return false;
		if (decoder->tracer && !unskew_tracer_advance(decoder->tracer, decoder->waiting))
			continue;
		record = g_steal_pointer(&decoder->waiting);
		if (!record)
			return take_synthesized(decoder);
		apply(decoder, record);
		if (!unskew_machine_check_size(decoder->machine, error))
			return false;
		if (record->type == RECORD_MAPPING &&
		    g_str_has_prefix(record->mapping.path, KERNEL_DSO) &&
		    !check_vmlinux(decoder, error))
			return false;
		if (record->type == RECORD_SAMPLE) {
			decode_sample(decoder, record);
			decoder->members_left = decoder->reader->members->len;
			return true;
		}
	}
}

/* The evidence stays that of the event that took the sample. */
static void take_member(struct decoder *decoder)
{
	const GArray *members = decoder->reader->members;
	const struct member *member =
		&g_array_index(members, struct member, members->len - decoder->members_left--);

	if (!decoder->repeated)
		decoder->member_record = *decoder->record;
	decoder->member_record.sample.event = member->event;
	decoder->member_record.sample.period = member->period;
	decoder->record = &decoder->member_record;
}

static void finish_sample(struct decoder *decoder)
{
	const struct capture_info *info = &decoder->reader->info;
	const struct stack *stack = &decoder->stack;
	GPtrArray *labels = decoder->event_labels;
	u32 event = decoder->record->sample.event;

	while (labels->len <= event)
		g_ptr_array_add(labels, (char *)unskew_event_label(info_event(info, labels->len)));
	decoder->event = info_event(info, event);
	decoder->event_label = labels->pdata[event];
	decoder->number++;
	decoder->judgement = decoder->options->method == METHOD_BEST ?
				     unskew_judge(stack) :
				     (struct judgement){ .verdict = VERDICT_NONE };
	if (!decoder->sieve.span_is_whole)
		widen(&decoder->sieve.span, decoder->record->time);
}

bool unskew_decoder_next(struct decoder *decoder, GError **error)
{
	do {
		decoder->repeated = decoder->members_left;
		if (!decoder->repeated && !decode_next(decoder, error))
			return false;
		if (decoder->members_left)
			take_member(decoder);
		finish_sample(decoder);
	} while (!unskew_filter_keeps(decoder));
	count_sample(decoder);
	return true;
}
