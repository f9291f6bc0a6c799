// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/source.h"
#include "report/data_source.h"
#include "report/pen.h"
#include "report/print.h"

/* What a frame's line can take besides its names. */
#define FRAME_ROOM (sizeof("\t +0x [ambiguous]\n") + 2UL * HEX_DIGITS)

/* A function's escaped symbol, and behind it " (binary)". A frame's offset goes in between. */
struct names {
	u64 start; /* of the function */
	size_t symbol_size;
	size_t size;
	bool has_offset;
	char text[];
};

static struct names *new_names(const struct site *site)
{
	g_autoptr(GString) text = g_string_new(NULL);
	const char *symbol = site_symbol(site);
	struct names *names;
	size_t symbol_size;

	unskew_text_append(text, symbol ?: "[unknown]", "");
	symbol_size = text->len;
	append_literal(text, " (");
	unskew_text_append(text, site_dso(site) ?: "[unknown]", "");
	append_literal(text, ")");
	names = g_malloc(sizeof(*names) + text->len);
	names->start = symbol ? site->function->start : 0;
	names->symbol_size = symbol_size;
	names->size = text->len;
	names->has_offset = symbol;
	memcpy(names->text, text->str, text->len);
	return names;
}

static inline char *pen_ip(char *at, u64 ip)
{
	*at++ = '\t';
	memset(at, ' ', HEX_DIGITS);
	at = pen_hex(at + HEX_DIGITS - hex_length(ip), ip);
	*at++ = ' ';
	return at;
}

static void append_function(GString *out, struct memo *texts, const struct frame *frame)
{
	const struct site *site = frame->site;
	const struct names *names = memo_find(texts, site_name_key(site));
	char *at;

	if (G_UNLIKELY(!names))
		names = unskew_memo_add(texts, site_name_key(site), new_names(site));
	at = pen_ip(pen_start(out, FRAME_ROOM + names->size), frame->ip);
	at = mempcpy(at, names->text, names->symbol_size);
	if (site && names->has_offset)
		at = pen_hex(pen_literal(at, "+0x"), site->vaddr - names->start);
	at = mempcpy(at, names->text + names->symbol_size, names->size - names->symbol_size);
	if (frame->ambiguous)
		at = pen_literal(at, " [ambiguous]");
	pen_finish(out, pen_literal(at, "\n"));
}

static void append_line(GString *out, const struct source_frame *source)
{
	if (!source->file)
		return;
	append_literal(out, "  ");
	unskew_text_append(out, source->file, "");
	append_literal(out, ":");
	append_decimal(out, source->line);
	append_literal(out, "\n");
}

/* The last of @sources is the frame's own function, which has a line of another form. */
static void append_inlined(GString *out, u64 ip, const GArray *sources)
{
	for (guint i = 0; i + 1 < sources->len; i++) {
		const struct source_frame *source = &g_array_index(sources, struct source_frame, i);

		pen_finish(out, pen_ip(pen_start(out, FRAME_ROOM), ip));
		unskew_text_append(out, source->name ?: "[unknown]", "");
		append_literal(out, " (inlined)\n");
		append_line(out, source);
	}
}

static void append_frame(GString *out, struct memo *texts, const struct frame *frame, bool inlines)
{
	const GArray *sources = inlines && frame->site ? site_source_frames(frame->site) : NULL;

	if (frame->source == SOURCE_SKEW) {
		append_literal(out, "\t                 [skew]\n");
		return;
	}
	if (sources)
		append_inlined(out, frame->ip, sources);
	append_function(out, texts, frame);
	if (sources)
		append_line(out, &g_array_index(sources, struct source_frame, sources->len - 1));
}

void unskew_text_stack(GString *out, struct printer *printer, const struct stack *stack,
		       bool inlines)
{
	unskew_printer_append(out, printer, stack, inlines, append_frame);
}

static void append_name(GString *out, const char *name)
{
	if (!append_if_plain(out, name))
		unskew_text_append(out, name, "");
}

static void append_data(GString *out, const struct data_access *data)
{
	if (data->address) {
		append_literal(out, " data 0x");
		append_number(out, data->address, 16, 0, 0);
	}
	if (data->latency) {
		append_literal(out, " latency ");
		append_decimal(out, data->latency);
	}
	if (unskew_data_source_is_known(data->source)) {
		append_literal(out, " (");
		unskew_data_source_append(out, data->source);
		append_literal(out, ")");
	}
}

void unskew_text_sample(GString *out, struct printer *printer, const struct decoder *decoder,
			bool nanoseconds)
{
	const struct record *record = decoder->record;
	const struct stack *stack = &decoder->stack;

	append_name(out, decoder->thread->comm ?: "[unknown]");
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
	append_name(out, decoder->event->name);
	append_literal(out, ": [");
	append_text(out, unskew_verdict_names[decoder->judgement.verdict] ?:
				 unskew_method_names[decoder->options->method]);
	append_literal(out, ", ");
	append_text(out, unskew_end_names[stack->end]);
	append_literal(out, "]");
	if (decoder->evidence.event->data)
		append_data(out, &record->sample.data);
	append_literal(out, "\n");
	unskew_text_stack(out, printer, stack, decoder->options->inlines);
	append_literal(out, "\n");
}
