// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/perf/perf_sample.h"

/* Newer than the oldest headers that this builds with. */
#define BRANCH_COUNTERS BIT(19)
#define CONTEXT_USER_DEFERRED ((u64)-640)
#define REGS_ABI_SIMD 4

/* In the order of asm/perf_regs.h; NR_REGS stands for a segment register. */
static const u8 perf_regs[] = {
	REG_AX, REG_BX,	   REG_CX,  REG_DX,  REG_SI,  REG_DI,  REG_BP,	REG_SP,
	REG_IP, REG_FLAGS, NR_REGS, NR_REGS, NR_REGS, NR_REGS, NR_REGS, NR_REGS,
	REG_8,	REG_9,	   REG_10,  REG_11,  REG_12,  REG_13,  REG_14,	REG_15,
};

struct parser {
	const struct perf_header *file;
	const struct perf_event_attr *attr;
	const struct perf_event_header *header;
	struct perf_deferred *deferred;
	struct cursor in;
	struct sample *sample;
	/* The first entry of each part of the callchain, which is no caller but an IP. */
	u64 kernel_chain_ip;
	u64 user_chain_ip;
	struct regs user_regs;
	struct regs intr_regs;
	bool ibs;
	bool joined; /* the user callchain was deferred */
};

static bool has(const struct parser *parser, u64 field)
{
	return parser->attr->sample_type & field;
}

static bool is_precise(const struct parser *parser)
{
	return parser->ibs ||
	       (parser->attr->precise_ip && parser->attr->type != PERF_TYPE_SOFTWARE);
}

static void skip_words(struct parser *parser, u64 fields)
{
	cursor_take(&parser->in, __builtin_popcountll(parser->attr->sample_type & fields), 8);
}

static void skip_counts(struct parser *parser)
{
	u64 format = parser->attr->read_format;
	u64 times = format & PERF_FORMAT_TIMES;
	u64 words = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
	u64 members = format & PERF_FORMAT_GROUP ? cursor_u64(&parser->in) : 1;

	cursor_take(&parser->in, __builtin_popcountll(times), 8);
	cursor_take(&parser->in, members, 8 * words);
}

static void join_deferred(struct parser *parser, u64 cookie, struct chain_link *links)
{
	struct chain *chain = &parser->sample->chains[CHAIN_USER_FP];
	struct record origin;
	struct cursor in;

	unskew_perf_parse_origin(parser->attr, parser->header, &origin);
	in = unskew_perf_deferred_find(parser->deferred, cookie, &origin);
	if (!in.left)
		return;
	parser->joined = true;
	parser->user_chain_ip = cursor_u64(&in);
	for (*chain = (struct chain){ links, 0, CHAIN_UNRECORDED }; in.left; chain->nr++)
		links[chain->nr] = (struct chain_link){ .ip = cursor_u64(&in) };
}

static void parse_callchain(struct parser *parser, struct chain_link *links)
{
	u64 count = cursor_u64(&parser->in), *first = NULL;
	struct chain *chain = NULL;

	for (; count && !parser->in.overrun; count--) {
		u64 entry = cursor_u64(&parser->in);
		bool kernel = entry == PERF_CONTEXT_KERNEL;

		if (kernel || entry == PERF_CONTEXT_USER) {
			chain = &parser->sample->chains[kernel ? CHAIN_KERNEL_PMI : CHAIN_USER_FP];
			*chain = (struct chain){ links, 0, CHAIN_UNRECORDED };
			first = kernel ? &parser->kernel_chain_ip : &parser->user_chain_ip;
		} else if (entry == CONTEXT_USER_DEFERRED && count == 2) {
			join_deferred(parser, cursor_u64(&parser->in), links);
			return;
		} else if (entry >= PERF_CONTEXT_MAX) {
			chain = NULL;
		} else if (chain && first) {
			*first = entry;
			first = NULL;
		} else if (chain) {
			*links++ = (struct chain_link){ .ip = entry };
			chain->nr++;
		}
	}
}

/* The kernel does not mark a callchain that it has cut short. */
static void notice_full_chain(struct parser *parser)
{
	struct chain *chain = &parser->sample->chains[CHAIN_KERNEL_PMI];
	struct chain *user = &parser->sample->callchain;
	u32 room = parser->attr->sample_max_stack ?: PERF_MAX_STACK_DEPTH;

	if (chain->stop && !parser->user_chain_ip && chain->nr + 1 == room)
		chain->stop = CHAIN_FULL;
	*user = parser->sample->chains[CHAIN_USER_FP];
	if (user->stop && !!chain->stop + chain->nr + 1 + user->nr >= room)
		user->stop = CHAIN_FULL;
}

/*
 * A deferred chain is made as the task leaves the kernel. If it leaves for another place, as after
 * sigreturn, the chain is not the sample's. A uprobe only steps over its instruction.
 */
static void drop_moved_chain(struct parser *parser, u32 event, bool in_kernel)
{
	const struct regs *user = &parser->user_regs;
	struct sample *sample = parser->sample;
	u64 ip = in_kernel ? (regs_has(user, REG_IP) ? user->value[REG_IP] : 0) :
			     (is_precise(parser) ? 0 : sample->ip);

	if (!parser->joined || !ip || ip == parser->user_chain_ip ||
	    (!in_kernel && is_probe(info_event(&parser->file->reader->info, event))))
		return;
	sample->chains[CHAIN_USER_FP] = (struct chain){};
	parser->user_chain_ip = 0;
	parser->deferred->unjoined++;
}

static void parse_branches(struct parser *parser)
{
	struct lbr *lbr = &parser->sample->lbr;
	u64 count = cursor_u64(&parser->in);

	if (parser->attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		cursor_u64(&parser->in);
	lbr->branches = cursor_take(&parser->in, count, sizeof(struct branch));
	lbr->nr = count;
	lbr->at_pebs = parser->attr->precise_ip && parser->file->adaptive_pebs;
	if (parser->attr->branch_sample_type & BRANCH_COUNTERS)
		cursor_take(&parser->in, count, sizeof(u64));
}

static void skip_vector_regs(struct cursor *in)
{
	u64 shape = cursor_u64(in);

	/* Four 16-bit numbers: how many vectors, and their words; the same for predicates. */
	cursor_take(in, (u16)shape, 8 * (u64)(u16)(shape >> 16));
	cursor_take(in, (u16)(shape >> 32), 8 * (shape >> 48));
}

static void parse_regs(struct parser *parser, u64 mask, struct regs *regs)
{
	u64 abi = cursor_u64(&parser->in);
	const u8 *value;
	u32 valid = 0;

	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	if (abi & PERF_SAMPLE_REGS_ABI_32)
		parser->sample->flags |= SAMPLE_32BIT;
	value = cursor_take(&parser->in, __builtin_popcountll(mask), sizeof(u64));
	for (mask &= BIT(ARRAY_SIZE(perf_regs)) - 1; value && mask;
	     mask &= mask - 1, value += sizeof(u64)) {
		u8 reg = perf_regs[__builtin_ctzll(mask)];

		if (reg != NR_REGS) {
			regs->value[reg] = load_u64(value);
			valid |= BIT(reg);
		}
	}
	if (abi & REGS_ABI_SIMD)
		skip_vector_regs(&parser->in);
	regs->valid = parser->file->foreign ? 0 : valid;
}

static void parse_stack(struct parser *parser)
{
	struct stack_copy *stack = &parser->sample->user_stack;
	u64 size = cursor_u64(&parser->in), used;

	if (!size)
		return;
	stack->data = cursor_take(&parser->in, size, 1);
	used = cursor_u64(&parser->in);
	if (!regs_has(&parser->user_regs, REG_SP))
		return;
	stack->base = parser->user_regs.value[REG_SP];
	stack->size = MIN(used, size);
}

static void parse_fields(struct parser *parser, struct chain_link *links)
{
	const struct perf_event_attr *attr = parser->attr;
	struct data_access *data = &parser->sample->data;
	struct cursor *in = &parser->in;

	skip_words(parser, PERF_SAMPLE_IDENTIFIER);
	if (has(parser, PERF_SAMPLE_IP))
		parser->sample->ip = cursor_u64(in);
	skip_words(parser, PERF_SAMPLE_TID | PERF_SAMPLE_TIME);
	if (has(parser, PERF_SAMPLE_ADDR))
		data->address = cursor_u64(in);
	skip_words(parser, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
	if (has(parser, PERF_SAMPLE_PERIOD))
		parser->sample->period = cursor_u64(in);
	if (has(parser, PERF_SAMPLE_READ))
		skip_counts(parser);
	if (has(parser, PERF_SAMPLE_CALLCHAIN))
		parse_callchain(parser, links);
	/* The kernel pads raw data so that the rest stays aligned. */
	if (has(parser, PERF_SAMPLE_RAW))
		cursor_take(in, ((u64)cursor_u32(in) + 3) / 8 * 8 + 4, 1);
	if (has(parser, PERF_SAMPLE_BRANCH_STACK))
		parse_branches(parser);
	if (has(parser, PERF_SAMPLE_REGS_USER))
		parse_regs(parser, attr->sample_regs_user, &parser->user_regs);
	if (has(parser, PERF_SAMPLE_STACK_USER))
		parse_stack(parser);
	if (has(parser, PERF_SAMPLE_WEIGHT_TYPE))
		data->latency = cursor_u64(in);
	/* The upper half of this form has other latencies, such as the whole instruction's. */
	if (has(parser, PERF_SAMPLE_WEIGHT_STRUCT))
		data->latency = (u32)data->latency;
	if (has(parser, PERF_SAMPLE_DATA_SRC))
		data->source = cursor_u64(in);
	if (!has(parser, PERF_SAMPLE_REGS_INTR))
		return;
	skip_words(parser, PERF_SAMPLE_TRANSACTION);
	parse_regs(parser, attr->sample_regs_intr, &parser->intr_regs);
}

/*
 * perf gives one mixed set. Its IP is the sample's. The rest is the PEBS record's with --intr-regs
 * or adaptive PEBS, and the PMI's otherwise. The PMI's own IP only heads the callchain, but
 * for IBS, where newer kernels leave it in the set.
 */
static void assign_regs(struct parser *parser, bool in_kernel)
{
	struct sample *sample = parser->sample;
	bool precise = is_precise(parser);
	bool from_pebs = precise && !parser->ibs &&
			 (parser->intr_regs.valid || parser->file->adaptive_pebs);
	struct regs *mixed = from_pebs ? &sample->pebs : &sample->pmi;
	u64 pmi_ip = parser->kernel_chain_ip ?: parser->user_chain_ip;

	*mixed = parser->intr_regs;
	if (in_kernel)
		sample->user = parser->user_regs;
	else if (parser->user_regs.valid)
		*mixed = parser->user_regs;
	if (!precise) {
		regs_set(mixed, REG_IP, sample->ip);
	} else {
		if (parser->ibs && !pmi_ip && regs_has(mixed, REG_IP))
			pmi_ip = mixed->value[REG_IP];
		regs_forget(mixed, REG_IP);
		if (!(sample->flags & SAMPLE_EVENTING_IP))
			regs_set(&sample->pebs, REG_IP, sample->ip);
		/* Before Linux 4.18 the callchain started with the sample's IP. */
		if (pmi_ip && (pmi_ip != sample->ip || !(sample->flags & SAMPLE_EVENTING_IP)))
			regs_set(&sample->pmi, REG_IP, pmi_ip);
	}
	if (parser->user_chain_ip && (in_kernel || parser->kernel_chain_ip))
		regs_set(&sample->user, REG_IP, parser->user_chain_ip);
	if ((in_kernel && !precise) || parser->kernel_chain_ip ||
	    (regs_has(&sample->pmi, REG_SP) && is_kernel_address(sample->pmi.value[REG_SP])))
		sample->flags |= SAMPLE_PMI_IN_KERNEL;
}

bool unskew_perf_parse_sample(const struct perf_header *file, u32 event,
			      const struct perf_event_header *header,
			      struct perf_deferred *deferred, struct chain_link *links,
			      struct sample *sample)
{
	bool in_kernel = (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
	const struct perf_event_attr *attr = header_attr(file, event);
	struct parser parser = {
		.file = file,
		.attr = attr,
		.header = header,
		.deferred = deferred,
		.in = perf_record_body(header),
		.sample = sample,
		.ibs = is_ibs(info_event(&file->reader->info, event)),
	};

	*sample = (struct sample){
		.event = event,
		.flags = SAMPLE_FROM_PERF,
		.period = attr->freq ? 1 : attr->sample_period,
	};
	if (is_precise(&parser) && (header->misc & PERF_RECORD_MISC_EXACT_IP))
		sample->flags |= SAMPLE_EVENTING_IP;
	parse_fields(&parser, links);
	drop_moved_chain(&parser, event, in_kernel);
	notice_full_chain(&parser);
	assign_regs(&parser, in_kernel);
	return !parser.in.overrun;
}
