// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/query.h"

#define RELEASE_STEP (4U << 20)
#define TSC_PACKET_MASK (BIT(56) - 1)

/* perf has written both "GenuineIntel,6,94,3" and "GenuineIntel-6-5E-3". */
static void describe_cpu(struct pt_config *config, const char *cpu_id)
{
	g_auto(GStrv) fields = g_strsplit_set(cpu_id, ",-", 4);
	guint base = strchr(cpu_id, '-') ? 16 : 10;

	if (g_strv_length(fields) >= 3 && !strcmp(fields[0], "GenuineIntel"))
		config->cpu = (struct pt_cpu){
			.vendor = pcv_intel,
			.family = g_ascii_strtoull(fields[1], NULL, 10),
			.model = g_ascii_strtoull(fields[2], NULL, base),
			.stepping = g_ascii_strtoull(fields[3] ?: "", NULL, base),
		};
	/* The big cores that are newer than libipt have BDM70, and its cure harms no sound trace. */
	if (pt_cpu_errata(&config->errata, &config->cpu) < 0)
		config->errata.bdm70 = 1;
}

/* Decodes from the first sound PSB+ at or after @from, if the piece has one. */
static void synchronize(struct query *query, u8 *from)
{
	u64 ip, offset;

	for (; from < query->config.end; from += offset + 1) {
		query->config.begin = from;
		query->decoder = pt_qry_alloc_decoder(&query->config);
		if (!query->decoder)
			g_error("out of memory");
		query->status = pt_qry_sync_forward(query->decoder, &ip);
		if (query->status >= 0)
			return;
		if (query->status == -pte_eos ||
		    pt_qry_get_sync_offset(query->decoder, &offset) < 0)
			offset = query->config.end - from - 1;
		query->counts->bad += query->status != -pte_eos;
		unskew_query_clear(query);
	}
}

static bool open_piece(struct query *query)
{
	const struct trace_stream *stream = query->stream;
	const GArray *breaks = stream->breaks;

	while (!query->decoder && query->piece <= breaks->len && stream->data) {
		guint piece = query->piece++;
		u64 start = piece ? g_array_index(breaks, u64, piece - 1) : 0;
		u64 end = piece < breaks->len ? g_array_index(breaks, u64, piece) : stream->size;

		query->config.end = (u8 *)stream->data + MIN(end, stream->size);
		synchronize(query, (u8 *)stream->data + MIN(start, stream->size));
	}
	return query->decoder;
}

void unskew_query_init(struct query *query, const struct trace_stream *stream,
		       const struct capture_info *info, u64 near, struct trace_counts *counts)
{
	const struct trace_info *trace = &info->trace;
	__uint128_t scaled = (__uint128_t)(near - trace->time_zero) << trace->time_shift % 64;

	*query = (struct query){ .stream = stream, .status = -pte_eos, .counts = counts };
	if (near && trace->time_mult)
		query->tsc_high = (u64)(scaled / trace->time_mult) & ~TSC_PACKET_MASK;
	pt_config_init(&query->config);
	describe_cpu(&query->config, info->cpu_id ?: "");
	query->config.cpuid_0x15_eax = trace->tsc_ctc_denominator;
	query->config.cpuid_0x15_ebx = trace->tsc_ctc_numerator;
	query->config.mtc_freq = trace_mtc_period(trace);
	query->config.nom_freq = trace->max_nonturbo_ratio;
	open_piece(query);
}

void unskew_query_clear(struct query *query)
{
	g_clear_pointer(&query->decoder, pt_qry_free_decoder);
	query->status = -pte_eos;
}

u64 unskew_query_position(const struct query *query)
{
	u64 offset = 0;

	if (!query->decoder)
		return query->stream->size;
	pt_qry_get_offset(query->decoder, &offset);
	return query->config.begin - query->stream->data + offset;
}

bool unskew_query_target(struct query *query, u64 *target)
{
	*target = 0;
	if (query->status || !query_answered(query, pt_qry_indirect_branch(query->decoder, target)))
		return false;
	query->counts->branches++;
	return true;
}

u64 unskew_query_skip(struct query *query)
{
	u64 target = 0;
	bool taken;

	if (!query_taken(query, &taken) && !unskew_query_target(query, &target) && !query->status)
		query->status = -pte_bad_query;
	return target;
}

static void note_sync(struct query *query)
{
	u64 position = unskew_query_position(query);

	query->span_id = query->tsc;
	if (position > query->released + RELEASE_STEP) {
		unskew_trace_stream_release(query->stream, position);
		query->released = position;
	}
}

/*
 * Turns one of libipt's events into @token. Returns TOKEN_BRANCH for one that does not steer the
 * flow. A PSB+ gives several, of which only that for the execution mode makes a token.
 */
static enum token_type translate(struct query *query, const struct pt_event *event,
				 struct token *token)
{
	bool aborting = query->aborting;

	if (event->type == ptev_exec_mode)
		query->compat = event->variant.exec_mode.mode != ptem_64bit;
	if (event->status_update) {
		note_sync(query);
		if (event->type != ptev_exec_mode || event->ip_suppressed)
			return TOKEN_BRANCH;
		token->ip = event->variant.exec_mode.ip;
		return TOKEN_SYNC;
	}
	switch (event->type) {
	case ptev_enabled:
		query->span_id++;
		token->ip = event->variant.enabled.ip;
		return TOKEN_ENTER;
	case ptev_disabled:
		return TOKEN_LEAVE;
	case ptev_async_disabled:
		token->ip = event->variant.async_disabled.at;
		return aborting ? TOKEN_ABORT : TOKEN_INTERRUPT;
	case ptev_async_branch:
		query->counts->branches++;
		token->ip = event->variant.async_branch.from;
		token->to = event->ip_suppressed ? 0 : event->variant.async_branch.to;
		return aborting ? TOKEN_ABORT : TOKEN_INTERRUPT;
	case ptev_tsx:
		query->aborting = event->variant.tsx.aborted && !event->ip_suppressed;
		if (!event->variant.tsx.speculative || event->ip_suppressed)
			return TOKEN_BRANCH;
		token->ip = event->variant.tsx.ip;
		return TOKEN_TRANSACTION;
	case ptev_overflow:
		query->counts->overflows++;
		query->span_id += !event->ip_suppressed;
		token->ip = event->ip_suppressed ? 0 : event->variant.overflow.ip;
		return TOKEN_LOSS;
	default:
		return TOKEN_BRANCH;
	}
}

/* A packet that this libipt does not know is an error like any other. */
static enum token_type after_error(struct query *query)
{
	u64 position = unskew_query_position(query);
	bool damaged = query->status < 0 && query->status != -pte_eos;

	unskew_query_clear(query);
	query->counts->bad += damaged;
	if (damaged && position < query->stream->size)
		synchronize(query, (u8 *)query->stream->data + position + 1);
	return open_piece(query) || damaged ? TOKEN_LOSS : TOKEN_END;
}

void unskew_query_token(struct query *query, struct token *token)
{
	struct pt_event event;

	*token = (struct token){ TOKEN_BRANCH };
	while (query->status && !token->type) {
		if (query->status < 0 || !(query->status & pts_event_pending))
			token->type = after_error(query);
		else if (query_answered(query, pt_qry_event(query->decoder, &event, sizeof(event))))
			token->type = translate(query, &event, token);
		else if (query->status >= 0)
			query->status = -pte_bad_query;
		if (!query->tick && query->tsc > query->token_tsc)
			query->tick = query->tsc;
	}
	if (!token->type)
		return;
	query->aborting = false;
	token->tsc = query->token_tsc = query->tsc;
	token->tick = query->tick;
	query->tick = 0;
	token->index = ++query->tokens;
	token->span_id = query->span_id;
}
