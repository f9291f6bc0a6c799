// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/append.h"
#include "image/source.h"
#include "report/data_source.h"
#include "report/print.h"

static const char *describe(GHashTable *texts, struct site *site)
{
	char *known = g_hash_table_lookup(texts, site);
	GString *text;

	if (!site)
		return "[unknown] ([unknown])";
	if (known)
		return known;
	text = g_string_new(NULL);
	unskew_text_append(text, site_symbol(site) ?: "[unknown]", "");
	if (site_symbol(site))
		g_string_append_printf(text, "+0x%" PRIx64, site->vaddr - site->function->start);
	g_string_append(text, " (");
	unskew_text_append(text, site_dso(site), "");
	g_string_append_c(text, ')');
	known = g_string_free(text, FALSE);
	g_hash_table_insert(texts, site, known);
	return known;
}

static void append_ip(GString *out, u64 ip)
{
	append_literal(out, "\t");
	append_number(out, ip, 16, 16, ' ');
	append_literal(out, " ");
}

static void append_line(GString *out, const struct source_frame *source)
{
	if (!source->file)
		return;
	append_literal(out, "  ");
	unskew_text_append(out, source->file, "");
	g_string_append_printf(out, ":%u\n", source->line);
}

static void append_frame(GString *out, GHashTable *texts, const struct frame *frame, bool inlines)
{
	const GArray *sources = inlines && frame->site ? site_source_frames(frame->site) : NULL;

	if (frame->source == SOURCE_SKEW) {
		append_literal(out, "\t                 [skew]\n");
		return;
	}
	for (guint i = 0; sources && i + 1 < sources->len; i++) {
		const struct source_frame *source = &g_array_index(sources, struct source_frame, i);

		append_ip(out, frame->ip);
		unskew_text_append(out, source->name ?: "[unknown]", "");
		append_literal(out, " (inlined)\n");
		append_line(out, source);
	}
	append_ip(out, frame->ip);
	append_text(out, describe(texts, frame->site));
	if (frame->ambiguous)
		append_literal(out, " [ambiguous]");
	append_literal(out, "\n");
	if (sources)
		append_line(out, &g_array_index(sources, struct source_frame, sources->len - 1));
}

void unskew_text_stack(GString *out, GHashTable *texts, const struct stack *stack, bool inlines)
{
	for (u32 i = 0; i < stack->nr; i++)
		append_frame(out, texts, &stack->frames[i], inlines);
}

static void append_data(GString *out, const struct data_access *data)
{
	if (data->address)
		g_string_append_printf(out, " data 0x%" PRIx64, data->address);
	if (data->latency)
		g_string_append_printf(out, " latency %" PRIu64, data->latency);
	if (data_source_is_known(data->source))
		g_string_append_printf(out, " (%s)", unskew_data_source_name(data->source));
}

void unskew_text_sample(GString *out, GHashTable *texts, const struct decoder *decoder,
			bool nanoseconds)
{
	const struct record *record = decoder->record;
	const struct stack *stack = &decoder->stack;

	unskew_text_append(out, decoder->thread->comm ?: "[unknown]", "");
	append_literal(out, " ");
	append_number(out, record->tid, 10, 7, ' ');
	if (record->cpu != NO_CPU) {
		append_literal(out, " [");
		append_number(out, record->cpu, 10, 3, '0');
		append_literal(out, "]");
	}
	append_literal(out, " ");
	append_number(out, record->time / NANOSECONDS, 10, 5, ' ');
	append_literal(out, ".");
	append_number(out, record->time % NANOSECONDS / (nanoseconds ? 1 : 1000), 10,
		      nanoseconds ? 9 : 6, '0');
	append_literal(out, ": ");
	append_number(out, record->sample.period, 10, 10, ' ');
	append_literal(out, " ");
	unskew_text_append(out, decoder->event->name, "");
	append_literal(out, ": [");
	append_text(out, unskew_verdict_names[decoder->judgement.verdict] ?:
				 unskew_method_names[decoder->options->method]);
	append_literal(out, ", ");
	append_text(out, unskew_end_names[stack->end]);
	append_literal(out, "]");
	if (decoder->evidence.event->data)
		append_data(out, &record->sample.data);
	append_literal(out, "\n");
	unskew_text_stack(out, texts, stack, decoder->options->inlines);
	append_literal(out, "\n");
}
