// SPDX-License-Identifier: GPL-2.0-or-later
/* json.h would do, but it escapes each key and looks for its comma. This is several times faster. */
#include "image/source.h"
#include "report/data_source.h"
#include "report/pen.h"
#include "report/print.h"

/* Upper bounds: of a key with an address, and of a frame's object less its names. */
#define MEMBER_ROOM 48
#define FRAME_ROOM 128

/* The members "symbol" and "dso" of a function's frames. */
struct names {
	size_t size;
	char text[];
};

static inline char *pen_address(char *at, u64 address)
{
	return pen_literal(pen_hex(pen_literal(at, "\"0x"), address), "\"");
}

static inline void append_key(GString *out, const char *key)
{
	append_literal(out, ",\"");
	append_text(out, key);
	append_literal(out, "\":");
}

static inline void append_count(GString *out, const char *key, u64 value)
{
	append_key(out, key);
	append_decimal(out, value);
}

static void append_quoted(GString *out, const char *text)
{
	append_literal(out, "\"");
	if (text && append_if_plain(out, text))
		append_literal(out, "\"");
	else
		unskew_text_append_json(g_string_truncate(out, out->len - 1), text);
}

static inline void append_string(GString *out, const char *key, const char *text)
{
	append_key(out, key);
	append_quoted(out, text);
}

static void append_regs(GString *out, const char *key, const struct regs *regs)
{
	static const u8 order[] = { REG_SP, REG_BP, REG_AX, REG_BX, REG_CX,   REG_DX,
				    REG_SI, REG_DI, REG_8,  REG_9,  REG_10,   REG_11,
				    REG_12, REG_13, REG_14, REG_15, REG_FLAGS };
	char *at;

	append_key(out, key);
	if (!regs->valid) {
		append_literal(out, "null");
		return;
	}
	at = pen_literal(pen_start(out, (ARRAY_SIZE(order) + 1) * MEMBER_ROOM), "{\"ip\":");
	at = regs_has(regs, REG_IP) ? pen_address(at, regs->value[REG_IP]) :
				      pen_literal(at, "null");
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		if (!regs_has(regs, order[i]))
			continue;
		at = pen_word(pen_literal(at, ",\""), unskew_reg_names[order[i]]);
		at = pen_address(pen_literal(at, "\":"), regs->value[order[i]]);
	}
	pen_finish(out, pen_literal(at, "}"));
}

static struct names *new_names(const struct site *site)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct names *names;

	append_string(text, "symbol", site_symbol(site));
	append_string(text, "dso", site_dso(site));
	names = g_malloc(sizeof(*names) + text->len);
	names->size = text->len;
	memcpy(names->text, text->str, text->len);
	return names;
}

static inline char *pen_source(char *at, const struct frame *frame)
{
	at = pen_word(pen_literal(at, ",\"source\":\""), unskew_source_names[frame->source]);
	at = pen_literal(at, "\"");
	return frame->ambiguous ? pen_literal(at, ",\"ambiguous\":true") : at;
}

static void append_line(GString *out, const struct source_frame *source)
{
	if (!source->file)
		return;
	append_string(out, "file", source->file);
	append_count(out, "line", source->line);
}

/* The last of @sources is the frame's own function, and is left to the caller. */
static void append_inlined(GString *out, const struct frame *frame, const GArray *sources)
{
	for (guint i = 0; i + 1 < sources->len; i++) {
		const struct source_frame *source = &g_array_index(sources, struct source_frame, i);

		append_literal(out, "{\"ip\":");
		append_json_address(out, frame->ip);
		append_string(out, "symbol", source->name);
		append_string(out, "dso", site_dso(frame->site));
		pen_finish(out, pen_source(pen_start(out, FRAME_ROOM), frame));
		append_line(out, source);
		append_literal(out, ",\"inline\":true},");
	}
}

/* Each object ends with a comma. */
static void append_frame(GString *out, struct memo *texts, const struct frame *frame, bool inlines)
{
	const struct site *site = frame->site;
	const struct names *names;
	const GArray *sources;
	char *at;

	if (frame->source == SOURCE_SKEW) {
		append_literal(out, "{\"symbol\":\"[skew]\",\"source\":\"skew\"},");
		return;
	}
	sources = inlines && site ? site_source_frames(site) : NULL;
	if (sources)
		append_inlined(out, frame, sources);
	names = memo_find(texts, site_name_key(site));
	if (G_UNLIKELY(!names))
		names = unskew_memo_add(texts, site_name_key(site), new_names(site));
	at = pen_start(out, FRAME_ROOM + names->size);
	at = pen_address(pen_literal(at, "{\"ip\":"), frame->ip);
	pen_finish(out, pen_source(mempcpy(at, names->text, names->size), frame));
	if (sources)
		append_line(out, &g_array_index(sources, struct source_frame, sources->len - 1));
	append_literal(out, "},");
}

static void append_origin(GString *out, const struct decoder *decoder)
{
	const struct record *record = decoder->record;

	append_literal(out, "{\"pid\":");
	append_decimal(out, record->pid);
	append_count(out, "tid", record->tid);
	if (record->cpu == NO_CPU)
		append_string(out, "cpu", NULL);
	else
		append_count(out, "cpu", record->cpu);
	append_count(out, "time", record->time);
	append_string(out, "comm", decoder->thread->comm);
	append_string(out, "event", decoder->event->name);
	append_count(out, "precise", decoder->evidence.event->precise);
	append_count(out, "period", record->sample.period);
	append_count(out, "sample", decoder->number);
}

static void append_trace(GString *out, const struct decoder *decoder)
{
	const struct kernel_trace *kernel = decoder->reconciler.kernel_trace;
	const struct traced *traced = decoder->evidence.traced;

	if (decoder->record->sample.flags & SAMPLE_SYNTHESIZED) {
		append_literal(out, ",\"synthesized\":true");
		append_count(out, "span", decoder->synthesized.place.span);
		append_count(out, "span_id", decoder->synthesized.place.span_id);
		append_count(out, "branch", decoder->synthesized.place.branch);
	} else if (decoder->tracer) {
		append_text(out, traced || kernel ? ",\"in_trace\":true" : ",\"in_trace\":false");
	}
	if (kernel && kernel->disagreement)
		g_string_append_printf(
			out, ",\"disagreement\":{\"witnesses\":[\"kernel\",\"pt\"],\"frame\":%u}",
			kernel->disagreement);
	else if (traced && traced->disagreement)
		g_string_append_printf(
			out, ",\"disagreement\":{\"witnesses\":[\"cfi\",\"pt\"],\"frame\":%u}",
			traced->disagreement);
}

static void append_data(GString *out, const struct data_access *data)
{
	append_literal(out, ",\"data\":{\"address\":");
	append_json_address(out, data->address);
	append_count(out, "latency", data->latency);
	append_literal(out, ",\"source\":\"");
	unskew_data_source_append(out, data->source);
	append_literal(out, "\",\"source_bits\":");
	append_json_address(out, data->source);
	append_literal(out, "}");
}

static void append_judgement(GString *out, const struct judgement *judgement)
{
	append_string(out, "verdict", unskew_verdict_names[judgement->verdict]);
	append_string(out, "proof", unskew_proofs[judgement->proof].name);
	append_literal(out, ",\"doubts\":[");
	for (u32 left = judgement->doubts; left; left &= left - 1) {
		append_text(out, left == judgement->doubts ? "\"" : ",\"");
		append_text(out, unskew_doubts[__builtin_ctz(left)].name);
		append_literal(out, "\"");
	}
	append_literal(out, "]");
	append_count(out, "proved", judgement->proved);
}

void unskew_json_sample(GString *out, struct printer *printer, const struct decoder *decoder)
{
	const struct sample *sample = &decoder->record->sample;
	const struct stack *stack = &decoder->stack;

	append_origin(out, decoder);
	append_key(out, "ip");
	append_json_address(out, sample->ip);
	append_regs(out, "pebs", &sample->pebs);
	append_regs(out, "pmi", &sample->pmi);
	if (sample->pmi_tsc)
		append_count(out, "pmi_tsc", sample->pmi_tsc);
	if (sample->user.valid)
		append_regs(out, "user", &sample->user);
	if (sample->flags & SAMPLE_PMI_IN_KERNEL)
		append_literal(out, ",\"pmi_in_kernel\":true");
	if (sample->flags & SAMPLE_THROTTLED)
		append_literal(out, ",\"throttled\":true");
	if (decoder->evidence.event->lbr)
		append_string(out, "lbr_instant", sample->lbr.at_pebs ? "pebs" : "pmi");
	if (decoder->evidence.event->data)
		append_data(out, &sample->data);
	append_trace(out, decoder);
	append_judgement(out, &decoder->judgement);
	append_string(out, "end", unskew_end_names[stack->end]);
	append_literal(out, ",\"stack\":[");
	unskew_printer_append(out, printer, stack, decoder->options->inlines, append_frame);
	if (stack->nr)
		g_string_truncate(out, out->len - strlen(","));
	append_literal(out, "]}\n");
}
