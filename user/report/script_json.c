// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/append.h"
#include "image/source.h"
#include "report/data_source.h"
#include "report/print.h"

static void append_key(GString *out, const char *key)
{
	append_literal(out, ",\"");
	append_text(out, key);
	append_literal(out, "\":");
}

static void append_count(GString *out, const char *key, u64 value)
{
	append_key(out, key);
	append_decimal(out, value);
}

static void append_string(GString *out, const char *key, const char *text)
{
	append_key(out, key);
	unskew_text_append_json(out, text);
}

static void append_regs(GString *out, const char *key, const struct regs *regs)
{
	static const u8 order[] = { REG_SP, REG_BP, REG_AX, REG_BX, REG_CX,   REG_DX,
				    REG_SI, REG_DI, REG_8,  REG_9,  REG_10,   REG_11,
				    REG_12, REG_13, REG_14, REG_15, REG_FLAGS };

	append_key(out, key);
	if (!regs->valid) {
		append_literal(out, "null");
		return;
	}
	append_literal(out, "{\"ip\":");
	if (regs_has(regs, REG_IP))
		append_json_address(out, regs->value[REG_IP]);
	else
		append_literal(out, "null");
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		if (regs_has(regs, order[i])) {
			append_key(out, unskew_reg_names[order[i]]);
			append_json_address(out, regs->value[order[i]]);
		}
	}
	append_literal(out, "}");
}

static const char *describe(GHashTable *texts, struct site *site)
{
	char *known = g_hash_table_lookup(texts, site);
	GString *text;

	if (!site)
		return ",\"symbol\":null,\"dso\":null";
	if (known)
		return known;
	text = g_string_new(NULL);
	append_string(text, "symbol", site_symbol(site));
	append_string(text, "dso", site_dso(site));
	known = g_string_free(text, FALSE);
	g_hash_table_insert(texts, site, known);
	return known;
}

static void append_entry(GString *out, GHashTable *texts, const struct frame *frame,
			 const struct source_frame *source, bool inlined)
{
	append_literal(out, "{\"ip\":");
	append_json_address(out, frame->ip);
	if (inlined) {
		append_string(out, "symbol", source->name);
		append_string(out, "dso", site_dso(frame->site));
	} else {
		append_text(out, describe(texts, frame->site));
	}
	append_literal(out, ",\"source\":\"");
	append_text(out, unskew_source_names[frame->source]);
	append_literal(out, "\"");
	if (frame->ambiguous)
		append_literal(out, ",\"ambiguous\":true");
	if (source && source->file) {
		append_string(out, "file", source->file);
		append_count(out, "line", source->line);
	}
	append_text(out, inlined ? ",\"inline\":true}," : "}");
}

static void append_frame(GString *out, GHashTable *texts, const struct frame *frame, bool inlines)
{
	const GArray *sources = inlines && frame->site ? site_source_frames(frame->site) : NULL;

	if (frame->source == SOURCE_SKEW)
		append_literal(out, "{\"symbol\":\"[skew]\",\"source\":\"skew\"}");
	else if (!sources)
		append_entry(out, texts, frame, NULL, false);
	for (guint i = 0; sources && i < sources->len; i++)
		append_entry(out, texts, frame, &g_array_index(sources, struct source_frame, i),
			     i + 1 < sources->len);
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
	append_string(out, "source", unskew_data_source_name(data->source));
	append_key(out, "source_bits");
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

void unskew_json_sample(GString *out, GHashTable *texts, const struct decoder *decoder)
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
	for (u32 i = 0; i < stack->nr; i++) {
		if (i)
			append_literal(out, ",");
		append_frame(out, texts, &stack->frames[i], decoder->options->inlines);
	}
	append_literal(out, "]}\n");
}
