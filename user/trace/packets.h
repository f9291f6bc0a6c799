/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Boils libipt's packets down to those that steer control flow, with their IPs made whole. */
#ifndef UNSKEW_TRACE_PACKETS_H
#define UNSKEW_TRACE_PACKETS_H

#include "capture/trace_store.h"
#include "trace/clock.h"

enum token_type {
	TOKEN_NONE,
	TOKEN_BITS, /* TNT */
	TOKEN_TARGET, /* TIP */
	TOKEN_ENTER, /* TIP.PGE */
	TOKEN_LEAVE, /* TIP.PGD */
	TOKEN_INTERRUPT, /* FUP */
	TOKEN_SYNC, /* PSB+, with the IP if tracing is on */
	TOKEN_RESUME, /* the FUP behind an overflow */
	TOKEN_LOSS, /* an overflow, missing bytes, or bytes that are no packet */
	TOKEN_END,
};

struct token {
	enum token_type type;
	u32 nr_bits;
	u64 value; /* an IP, 0 if there is none; or the bits, with the oldest highest */
};

struct packet_counts {
	u64 packets; /* without PAD */
	u64 overflows;
	u64 bad;
};

struct packets {
	const struct trace_stream *stream;
	struct pt_packet_decoder *decoder; /* of one piece between two breaks */
	guint piece;
	u64 piece_start;
	u64 released;
	struct pt_clock clock;
	struct packet_counts *counts;
	u64 last_ip;
	bool compat; /* 32-bit code is running */
	bool in_sync;
	u64 sync_ip;
	bool after_overflow;
	bool skip_fup; /* it belongs to a packet of no interest */
};

void unskew_packets_init(struct packets *packets, const struct trace_stream *stream,
			 const struct pt_clock *clock, struct packet_counts *counts);
void unskew_packets_clear(struct packets *packets);
void unskew_packets_next(struct packets *packets, struct token *token);
u64 unskew_packets_position(const struct packets *packets);

#endif
