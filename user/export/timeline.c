// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/append.h"
#include "decode/label.h"
#include "export/timeline.h"

static void flush(struct timeline *timeline, size_t threshold)
{
	if (timeline->out->len < threshold)
		return;
	fwrite(timeline->out->str, 1, timeline->out->len, timeline->file);
	g_string_truncate(timeline->out, 0);
}

static void begin(struct timeline *timeline, FILE *file, const struct decoder *decoder)
{
	*timeline = (struct timeline){ file, g_string_new(NULL), decoder,
				       g_hash_table_new(NULL, NULL), unskew_memo_new() };
	append_literal(timeline->out, "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"label\":");
	unskew_text_append_json(timeline->out, decoder->reader->info.label);
	append_literal(
		timeline->out,
		"},\"traceEvents\":[\n"
		"{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"name\":\"process_name\",\"args\":{\"name\":\"unskew\"}}");
}

static void append_microseconds(GString *out, u64 nanoseconds)
{
	append_decimal(out, nanoseconds / 1000);
	append_literal(out, ".");
	append_number(out, nanoseconds % 1000, 10, 3, '0');
}

static void open_event(GString *out, const char *phase, u32 pid, u32 tid)
{
	append_literal(out, ",\n{\"ph\":\"");
	append_bytes(out, phase, 1);
	append_literal(out, "\",\"pid\":");
	append_decimal(out, pid);
	append_literal(out, ",\"tid\":");
	append_decimal(out, tid);
}

/* The last name that a thread is given holds, so it is written again after an exec. */
static void name_thread(struct timeline *timeline, u32 pid, u32 tid)
{
	const struct thread *thread =
		g_hash_table_lookup(timeline->decoder->machine->threads, GUINT_TO_POINTER(tid));
	GString *out = timeline->out;

	if (!thread || !thread->comm ||
	    !g_strcmp0(thread->comm,
		       g_hash_table_lookup(timeline->named_threads, GUINT_TO_POINTER(tid))))
		return;
	g_hash_table_insert(timeline->named_threads, GUINT_TO_POINTER(tid),
			    (char *)g_intern_string(thread->comm));
	for (int process = 0; process <= (pid == tid); process++) {
		open_event(out, "M", pid, tid);
		g_string_append_printf(out, ",\"name\":\"%s_name\",\"args\":{\"name\":",
				       process ? "process" : "thread");
		unskew_text_append_json(out, thread->comm);
		append_literal(out, "}}");
	}
}

static void name_track(struct timeline *timeline, u32 pid, u32 track)
{
	if (!g_hash_table_add(timeline->named_threads, GUINT_TO_POINTER(track)))
		return;
	open_event(timeline->out, "M", pid, track);
	g_string_append_printf(timeline->out,
			       ",\"name\":\"thread_name\",\"args\":{\"name\":\"stack %u\"}}",
			       track - FIRST_EXTRA_TRACK + 1);
}

static const char *quoted_label(struct memo *labels, struct site *site)
{
	const char *known = memo_find(labels, site_name_key(site));
	GString *text;

	if (known)
		return known;
	text = g_string_new(NULL);
	unskew_text_append_json(text, unskew_site_label(site));
	return unskew_memo_add(labels, site_name_key(site), g_string_free(text, FALSE));
}

static void add_slice(const struct slice *slice, void *data)
{
	struct timeline *timeline = data;
	GString *out = timeline->out;

	open_event(out, "X", slice->pid, slice->tid);
	append_literal(out, ",\"ts\":");
	append_microseconds(out, slice->start);
	append_literal(out, ",\"dur\":");
	append_microseconds(out, slice->end - slice->start);
	append_literal(out, ",\"name\":");
	append_text(out, slice->is_gap ? "\"[trace gap]\",\"cat\":\"gap\"" :
					 quoted_label(&timeline->labels, slice->site));
	if (slice->entry_unseen || slice->exit_unseen || slice->entry_guessed)
		g_string_append_printf(out, ",\"args\":{\"entry\":\"%s\",\"exit\":\"%s\"}",
				       slice->entry_unseen  ? "gap" :
				       slice->entry_guessed ? "guess" :
							      "traced",
				       slice->exit_unseen ? "gap" : "traced");
	append_literal(out, "}");
	if (slice->tid >= FIRST_EXTRA_TRACK)
		name_track(timeline, slice->pid, slice->tid);
	else if (slice->exit_unseen)
		name_thread(timeline, slice->pid, slice->tid);
	flush(timeline, OUTPUT_BATCH);
}

static void add_sample(struct timeline *timeline)
{
	const struct decoder *decoder = timeline->decoder;
	const struct record *record = decoder->record;
	GString *out = timeline->out;

	open_event(out, "i", record->pid, record->tid);
	append_literal(out, ",\"s\":\"t\",\"cat\":\"sample\",\"ts\":");
	append_microseconds(out, record->time);
	append_literal(out, ",\"name\":");
	unskew_text_append_json(out, decoder->event->name);
	g_string_append_printf(
		out,
		",\"args\":{\"sample\":%" PRIu64 ",\"function\":%s,\"verdict\":", decoder->number,
		quoted_label(&timeline->labels, decoder->stack.frames[0].site));
	unskew_text_append_json(out, unskew_verdict_names[decoder->judgement.verdict]);
	append_literal(out, "}}");
	flush(timeline, OUTPUT_BATCH);
}

struct slice_listener unskew_timeline_listener(struct timeline *timeline)
{
	return (struct slice_listener){ .slice = add_slice, .data = timeline };
}

void unskew_timeline_write(struct timeline *timeline, FILE *file, struct decoder *decoder,
			   GError **error)
{
	begin(timeline, file, decoder);
	while (!ferror(file) && unskew_decoder_next(decoder, error))
		add_sample(timeline);
	append_literal(timeline->out, "\n]}\n");
	flush(timeline, 0);
	g_string_free(timeline->out, TRUE);
	g_hash_table_unref(timeline->named_threads);
	unskew_memo_clear(&timeline->labels);
}
