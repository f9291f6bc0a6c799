/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks libipt's query decoder about one stream, across its breaks and its errors. */
#ifndef UNSKEW_TRACE_QUERY_H
#define UNSKEW_TRACE_QUERY_H

#include <intel-pt.h>

#include "capture/trace_store.h"

enum token_type {
	TOKEN_BRANCH, /* no event: the outcome of a branch comes first */
	TOKEN_ENTER, /* tracing goes on at @ip */
	TOKEN_LEAVE, /* a branch took control out of what is traced */
	TOKEN_INTERRUPT, /* control went from before @ip to @to, which is 0 if it is not traced */
	TOKEN_TRANSACTION, /* one begins at @ip */
	TOKEN_ABORT, /* as an interrupt, but the transaction is undone */
	TOKEN_SYNC, /* a PSB+ at @ip */
	TOKEN_LOSS, /* an overflow, missing bytes or an error; tracing goes on at @ip, if not 0 */
	TOKEN_END,
};

/* An event that steers control flow. */
struct token {
	enum token_type type;
	u64 ip;
	u64 to;
	u64 tsc;
	u64 tick; /* the first event's time that is later than the token before; else 0 */
	u64 index; /* from 1 */
	u64 span_id; /* of the span that would start here */
};

struct trace_counts {
	u64 branches; /* those that the trace itself gives an outcome or a target for */
	u64 overflows;
	u64 bad;
};

struct query {
	const struct trace_stream *stream;
	struct pt_config config; /* its range is a piece between two breaks, or the rest of one */
	struct pt_query_decoder *decoder;
	int status; /* libipt's last answer */
	guint piece;
	u64 released;
	u64 tsc_high; /* a TSC packet has only the low 56 bits */
	u64 tsc; /* at the last answer */
	u64 token_tsc; /* at the last token */
	u64 tick;
	u64 tokens;
	u64 span_id;
	bool compat; /* 32-bit code is running */
	bool aborting;
	struct trace_counts *counts;
};

/* @near is any time on the perf clock during the recording. */
void unskew_query_init(struct query *query, const struct trace_stream *stream,
		       const struct capture_info *info, u64 near, struct trace_counts *counts);
void unskew_query_clear(struct query *query);
void unskew_query_token(struct query *query, struct token *token);
/* Takes a branch's target. It fails as query_taken() does. */
bool unskew_query_target(struct query *query, u64 *target);
/* Passes over one branch. Returns its target, if the trace has one. */
u64 unskew_query_skip(struct query *query);
u64 unskew_query_position(const struct query *query);

/* Takes note of libipt's @status. A question that does not fit the trace changes nothing. */
static inline bool query_answered(struct query *query, int status)
{
	u64 tsc;

	if (G_UNLIKELY(status < 0)) {
		query->status = status == -pte_bad_query ? query->status : status;
		return false;
	}
	query->status = status & (pts_event_pending | pts_eos);
	if (pt_qry_time(query->decoder, &tsc, NULL, NULL) >= 0)
		query->tsc = query->tsc_high | tsc;
	return true;
}

/*
 * Takes the outcome of a conditional branch. It fails if something else comes first, and a damaged
 * trace then gives a TOKEN_LOSS.
 */
static inline bool query_taken(struct query *query, bool *taken)
{
	int bit;

	if (query->status || !query_answered(query, pt_qry_cond_branch(query->decoder, &bit)))
		return false;
	query->counts->branches++;
	*taken = bit;
	return true;
}

static inline u32 trace_mtc_period(const struct trace_info *info)
{
	return info->config >> 14 & 15;
}

#endif
