// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/packets.h"

#define RELEASE_STEP (4U << 20)

void unskew_packets_init(struct packets *packets, const struct trace_stream *stream,
			 const struct pt_clock *clock, struct packet_counts *counts)
{
	*packets = (struct packets){ .stream = stream, .clock = *clock, .counts = counts };
}

void unskew_packets_clear(struct packets *packets)
{
	g_clear_pointer(&packets->decoder, pt_pkt_free_decoder);
}

u64 unskew_packets_position(const struct packets *packets)
{
	u64 offset = 0;

	if (!packets->decoder)
		return packets->piece ? packets->stream->size : 0;
	pt_pkt_get_offset(packets->decoder, &offset);
	return packets->piece_start + offset;
}

/* Moves to the first PSB of the next piece that has one. */
static bool open_piece(struct packets *packets)
{
	const struct trace_stream *stream = packets->stream;
	const GArray *breaks = stream->breaks;

	while (!packets->decoder && packets->piece <= breaks->len && stream->data) {
		guint piece = packets->piece++;
		u64 end = piece < breaks->len ? g_array_index(breaks, u64, piece) : stream->size;
		struct pt_config config;

		packets->piece_start = piece ? g_array_index(breaks, u64, piece - 1) : 0;
		pt_config_init(&config);
		config.begin = (u8 *)stream->data + packets->piece_start;
		config.end = (u8 *)stream->data + MIN(end, stream->size);
		packets->decoder = config.begin < config.end ? pt_pkt_alloc_decoder(&config) : NULL;
		if (packets->decoder && pt_pkt_sync_forward(packets->decoder) < 0)
			unskew_packets_clear(packets);
	}
	return packets->decoder;
}

static u64 expand_ip(struct packets *packets, const struct pt_packet_ip *ip)
{
	static const u64 kept[] = {
		[pt_ipc_update_16] = ~0ULL << 16,
		[pt_ipc_update_32] = ~0ULL << 32,
		[pt_ipc_update_48] = ~0ULL << 48,
		[pt_ipc_full] = 0,
	};

	if (ip->ipc == pt_ipc_suppressed)
		return 0;
	if (ip->ipc == pt_ipc_sext_48)
		packets->last_ip = (u64)((s64)(ip->ip << 16) >> 16);
	else
		packets->last_ip = (packets->last_ip & kept[ip->ipc]) | ip->ip;
	return packets->last_ip;
}

static void start_sync(struct packets *packets)
{
	u64 position = unskew_packets_position(packets);

	packets->in_sync = true;
	packets->sync_ip = 0;
	packets->last_ip = 0;
	if (position - packets->released > RELEASE_STEP) {
		unskew_trace_stream_release(packets->stream, position);
		packets->released = position;
	}
}

static enum token_type fup_token(struct packets *packets, u64 ip)
{
	if (packets->in_sync) {
		packets->sync_ip = ip;
		return TOKEN_NONE;
	}
	if (packets->skip_fup) {
		packets->skip_fup = false;
		return TOKEN_NONE;
	}
	return packets->after_overflow ? TOKEN_RESUME : TOKEN_INTERRUPT;
}

static void note_mode(struct packets *packets, const struct pt_packet_mode *mode)
{
	if (mode->leaf == pt_mol_exec)
		packets->compat = !mode->bits.exec.csl;
	else if (!packets->in_sync)
		packets->skip_fup = !mode->bits.tsx.abrt;
}

static enum token_type translate(struct packets *packets, const struct pt_packet *packet,
				 struct token *token)
{
	switch (packet->type) {
	case ppt_tnt_8:
	case ppt_tnt_64:
		token->value = packet->payload.tnt.payload;
		token->nr_bits = packet->payload.tnt.bit_size;
		return token->nr_bits ? TOKEN_BITS : TOKEN_NONE;
	case ppt_tip:
	case ppt_tip_pge:
	case ppt_tip_pgd:
		token->value = expand_ip(packets, &packet->payload.ip);
		packets->skip_fup = false;
		if (packet->type == ppt_tip)
			return TOKEN_TARGET;
		return packet->type == ppt_tip_pge ? TOKEN_ENTER : TOKEN_LEAVE;
	case ppt_fup:
		token->value = expand_ip(packets, &packet->payload.ip);
		return fup_token(packets, token->value);
	case ppt_psb:
		start_sync(packets);
		return TOKEN_NONE;
	case ppt_psbend:
		packets->in_sync = false;
		token->value = packets->sync_ip;
		return TOKEN_SYNC;
	case ppt_ovf:
		packets->counts->overflows++;
		packets->in_sync = false;
		packets->skip_fup = false;
		unskew_pt_clock_apply(&packets->clock, packet);
		return TOKEN_LOSS;
	case ppt_mode:
		note_mode(packets, &packet->payload.mode);
		return TOKEN_NONE;
	case ppt_ptw:
	case ppt_exstop:
		packets->skip_fup = packet->type == ppt_ptw ? packet->payload.ptw.ip :
							      packet->payload.exstop.ip;
		return TOKEN_NONE;
	default:
		unskew_pt_clock_apply(&packets->clock, packet);
		return TOKEN_NONE;
	}
}

static enum token_type after_error(struct packets *packets, int status)
{
	packets->counts->bad += status != -pte_eos;
	packets->in_sync = false;
	packets->after_overflow = false;
	if (status == -pte_eos || pt_pkt_sync_forward(packets->decoder) < 0)
		unskew_packets_clear(packets);
	return open_piece(packets) ? TOKEN_LOSS : TOKEN_END;
}

void unskew_packets_next(struct packets *packets, struct token *token)
{
	struct pt_packet packet;

	token->type = packets->decoder || open_piece(packets) ? TOKEN_NONE : TOKEN_END;
	while (!token->type) {
		int status = pt_pkt_next(packets->decoder, &packet, sizeof(packet));

		if (status < 0) {
			token->type = after_error(packets, status);
			return;
		}
		packets->counts->packets += packet.type != ppt_pad;
		token->type = translate(packets, &packet, token);
		if (token->type)
			packets->after_overflow = packet.type == ppt_ovf;
	}
}
