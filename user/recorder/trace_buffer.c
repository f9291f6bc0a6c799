// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/perf_record.h"
#include "recorder/pmu.h"
#include "recorder/trace_buffer.h"

#define PT_DIRECTORY PMU_DIRECTORY "/intel_pt"
#define USUAL_MTC_PERIOD 3

static bool has_capability(const char *name)
{
	return unskew_sysfs_number(0, PT_DIRECTORY "/caps/%s", name) > 0;
}

static int choose_mtc_period(void)
{
	g_autofree char *text = unskew_sysfs_text(PT_DIRECTORY "/caps/mtc_periods");
	u64 periods = text ? g_ascii_strtoull(text, NULL, 16) : 0;

	return !periods || periods & BIT(USUAL_MTC_PERIOD) ? USUAL_MTC_PERIOD :
							     __builtin_ctzll(periods);
}

static bool add_timing_terms(GString *terms, enum pt_timing timing, GError **error)
{
	bool has_mtc = has_capability("mtc");

	if (timing == PT_TIMING_DEFAULT)
		timing = has_mtc ? PT_TIMING_MTC : PT_TIMING_TSC;
	if ((timing >= PT_TIMING_MTC && !has_mtc) ||
	    (timing == PT_TIMING_CYC && !has_capability("psb_cyc")))
		return unskew_fail(error,
				   "this CPU's trace lacks such timing; use --pt-timing tsc");
	if (timing >= PT_TIMING_MTC)
		g_string_append_printf(terms, ",mtc,mtc_period=%d", choose_mtc_period());
	if (timing == PT_TIMING_CYC)
		g_string_append(terms, ",cyc");
	return true;
}

static void describe_clocks(struct trace_info *info)
{
	g_autofree char *ratio = unskew_sysfs_text(PT_DIRECTORY "/tsc_art_ratio");
	char *colon = NULL;

	info->max_nonturbo_ratio = unskew_sysfs_number(0, PT_DIRECTORY "/max_nonturbo_ratio");
	if (!ratio)
		return;
	info->tsc_ctc_numerator = g_ascii_strtoull(ratio, &colon, 10);
	info->tsc_ctc_denominator = *colon ? g_ascii_strtoull(colon + 1, NULL, 10) : 0;
}

bool unskew_trace_configure(const struct record_options *options, struct perf_event_attr *attr,
			    struct trace_info *info, GError **error)
{
	s64 type = unskew_sysfs_number(-1, PT_DIRECTORY "/type");
	g_autoptr(GString) terms = g_string_new("pt,branch,tsc");
	u64 config[NR_CONFIGS] = {};

	if (type < 0)
		return unskew_fail(error,
				   "this machine has no Intel PT; drop --pt, and try --lbr any");
	if (options->pt_kernel && !has_capability("mtc"))
		return unskew_fail(
			error,
			"this CPU's trace has no MTC packets, without which it cannot follow the kernel; drop --pt-kernel");
	if (options->pt_noretcomp)
		g_string_append(terms, ",noretcomp");
	if (!add_timing_terms(terms, options->pt_timing, error) ||
	    !unskew_pmu_apply_terms(PMU_DIRECTORY, "intel_pt", terms->str, config, error))
		return false;

	attr->type = type;
	attr->config = config[0];
	attr->exclude_kernel = !options->pt_kernel;
	info->present = true;
	info->snapshot = options->pt == PT_SNAPSHOT;
	info->config = config[0] | (options->pt_kernel ? TRACE_CONFIG_KERNEL : 0);
	describe_clocks(info);
	return true;
}

/* Stores @size bytes from the position @from, in two pieces if they wrap. */
static void store(struct trace *trace, u64 from, u64 size, u64 time, struct output *output)
{
	const struct stream *stream = &trace->stream;

	while (size) {
		u64 start = from % stream->aux_size, piece = MIN(size, stream->aux_size - start);
		struct record record = {
			.type = RECORD_TRACE,
			.cpu = stream->cpu,
			.time = time,
			.trace = { trace->offset, stream->aux + start, piece },
		};

		unskew_output_add(output, &record);
		trace->offset += piece;
		from += piece;
		size -= piece;
	}
}

void unskew_trace_drain(struct trace *trace, u64 time, struct output *output)
{
	if (trace->ready == trace->stored)
		return;
	store(trace, trace->stored, trace->ready - trace->stored, time, output);
	trace->stored = trace->ready;
	/* Pairs with the load of the tail in the kernel's perf_aux_output_begin(). */
	__atomic_store_n(&trace->stream.page->aux_tail, trace->stored, __ATOMIC_RELEASE);
}

static void add_gap(struct trace *trace, struct output *output)
{
	trace->offset++;
	unskew_output_add_loss(output, LOSS_TRACE, trace->stream.cpu, 1);
}

void unskew_trace_note(struct trace *trace, const struct perf_event_header *header, u64 time,
		       struct output *output)
{
	struct cursor body = perf_record_body(header);
	u64 offset = cursor_u64(&body), size = cursor_u64(&body), flags = cursor_u64(&body);
	u32 capacity = trace->stream.aux_size;

	if (trace->stream.aux_overwrite)
		return;
	if (header->type == PERF_RECORD_AUX) {
		trace->ready = MAX(trace->ready, offset + size);
		/* A buffer that is full to the last byte stops its event with no flag. */
		if (!(flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL)) &&
		    trace->ready - trace->stored < capacity)
			return;
	} else {
		/* Any of the lost records may have told of a full buffer. */
		trace->ready = __atomic_load_n(&trace->stream.page->aux_head, __ATOMIC_ACQUIRE);
	}

	/* If the trace ran past its stop mark, the oldest bytes are overwritten. */
	if (trace->ready - trace->stored > capacity) {
		trace->stored = trace->ready - capacity;
		add_gap(trace, output);
	}
	unskew_trace_drain(trace, time, output);
	add_gap(trace, output);
	/* The kernel disables an event whose buffer is full. */
	trace->stalled = true;
}

/* Whether the buffer is as it was at the last dump, over @size bytes from the position @from. */
static bool is_unchanged(const struct trace *trace, u64 from, u64 size)
{
	const struct stream *stream = &trace->stream;
	u64 first = MIN(size, stream->aux_size - from);

	return !memcmp(stream->aux + from, trace->last_snapshot + from, first) &&
	       !memcmp(stream->aux, trace->last_snapshot, size - first);
}

/* In this mode the head is only a place in the buffer: the contents tell whether it was lapped. */
void unskew_trace_dump(struct trace *trace, u64 time, struct output *output)
{
	const struct stream *stream = &trace->stream;
	u64 head, size;

	if (!stream->page)
		return;
	if (!trace->last_snapshot)
		trace->last_snapshot = g_malloc0(stream->aux_size);
	head = __atomic_load_n(&stream->page->aux_head, __ATOMIC_ACQUIRE) % stream->aux_size;
	size = (head - trace->stored) % stream->aux_size;
	if (!is_unchanged(trace, head, stream->aux_size - size))
		size = stream->aux_size;

	store(trace, head - size, size, time, output);
	trace->offset++;
	trace->stored = trace->ready = head;
	memcpy(trace->last_snapshot, stream->aux, stream->aux_size);
}

void unskew_trace_close(struct trace *trace)
{
	unskew_stream_truncate(&trace->stream, 0);
	g_clear_pointer(&trace->last_snapshot, g_free);
	trace->stored = trace->ready = 0;
	trace->offset++;
}
