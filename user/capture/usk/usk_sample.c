// SPDX-License-Identifier: GPL-2.0-or-later
/* Codes a sample as its differences from the thread's last one. */
#include "capture/usk/usk_codec.h"

#define ALL_REGS (BIT(NR_REGS) - 1)
#define RATE_SHIFT 24

/* Which of the optional parts follow. */
enum part {
	PART_USER_STACK = 1 << 0,
	PART_PMI_TSC = 1 << 1,
	PART_PEBS_TSC = 1 << 2,
	PART_LBR = 1 << 3,
	PART_CHAINS = 1 << 4,
	PART_USER_REGS = 1 << 5,
	PART_KERNEL_STACK = 1 << 6,
};

static u32 parts_of(const struct sample *sample)
{
	u32 parts = 0;

	parts |= sample->user_stack.size ? PART_USER_STACK : 0;
	parts |= sample->pmi_tsc ? PART_PMI_TSC : 0;
	parts |= sample->pebs_tsc ? PART_PEBS_TSC : 0;
	parts |= sample->lbr.nr || sample->lbr.at_pebs ? PART_LBR : 0;
	parts |= sample->user.valid ? PART_USER_REGS : 0;
	parts |= sample->kernel_stack.size ? PART_KERNEL_STACK : 0;
	for (int kind = 0; kind < NR_CHAINS; kind++)
		parts |= sample->chains[kind].stop != CHAIN_ABSENT ? PART_CHAINS : 0;
	return parts;
}

static struct usk_thread *find_thread(struct usk_codec *codec, u32 tid)
{
	GHashTable *threads = codec->history.threads;
	struct usk_thread *thread = g_hash_table_lookup(threads, GUINT_TO_POINTER(tid));

	if (!thread && code_within(codec, g_hash_table_size(threads) + 1, USK_MAX_THREADS,
				   "threads in a chunk")) {
		thread = g_new0(struct usk_thread, 1);
		g_hash_table_insert(threads, GUINT_TO_POINTER(tid), thread);
	}
	return thread;
}

static void read_regs(struct usk_codec *codec, u64 *known, u32 changed)
{
	for (; changed; changed &= changed - 1) {
		int reg = __builtin_ctz(changed);

		known[reg] = reg == REG_SP ? code_delta(codec, 0, known[reg]) :
					     unskew_usk_read_word(codec, known[reg]);
	}
}

static u32 differing_regs(const struct regs *a, const struct regs *b)
{
	u32 mask = 0;

#pragma GCC unroll 18
	for (int reg = NR_REGS - 1; reg >= 0; reg--)
		mask = 2 * mask + (a->value[reg] != b->value[reg]);
	return mask;
}

/* Updates @like, which holds the values that @regs is expected to have. */
static void code_regs(struct usk_codec *codec, struct regs *regs, struct regs *like)
{
	u32 changed = 0;

	like->valid ^= code_bounded(codec, regs->valid ^ like->valid, ALL_REGS);
	if (codec->writing && memcmp(regs->value, like->value, sizeof(regs->value)) != 0)
		changed = differing_regs(regs, like) & like->valid;
	changed = code_bounded(codec, changed, ALL_REGS);
	if (!codec->writing)
		read_regs(codec, like->value, changed);
	else if (changed)
		unskew_usk_write_regs(codec, like->value, regs->value, changed);

	*regs = *like;
	for (u32 left = ~like->valid & ALL_REGS; left; left &= left - 1)
		regs->value[__builtin_ctz(left)] = 0;
}

static void code_pebs_regs(struct usk_codec *codec, struct usk_thread *thread, struct regs *pebs)
{
	struct regs like = thread->pmi;

	like.valid = thread->pebs_valid;
	code_regs(codec, pebs, &like);
	thread->pebs_valid = like.valid;
}

/* The TSC and the clock run in step, so the last interval predicts this one. */
static u64 code_tsc(struct usk_codec *codec, u64 tsc, u64 time)
{
	struct usk_history *last = &codec->history;
	u64 elapsed = time - last->tsc_time;

	tsc = code_side_delta(codec, SIDE_CLOCKS, tsc,
			      last->tsc + (elapsed * last->tsc_rate >> RATE_SHIFT));
	if (last->tsc && elapsed)
		last->tsc_rate = ((tsc - last->tsc) << RATE_SHIFT) / elapsed;
	last->tsc = tsc;
	last->tsc_time = time;
	return tsc;
}

/* Bounds @nr by what the record can hold, and returns room for that many decoded items. */
static void *room_for(struct usk_codec *codec, u32 *nr, struct usk_buffer *room, size_t item_size)
{
	if (!codec->writing && !code_require(codec, *nr <= codec->in.left))
		*nr = 0;
	return usk_buffer_reserve(room, *nr * item_size);
}

static void code_chain(struct usk_codec *codec, struct chain *chain, struct usk_buffer *room)
{
	struct chain_link *links, link = {};

	chain->stop = code_bounded(codec, chain->stop, NR_CHAIN_STOPS - 1);
	if (chain->stop == CHAIN_ABSENT)
		return;
	chain->nr = code_limited(codec, chain->nr, USK_MAX_LINKS, "links in a chain");
	links = room_for(codec, &chain->nr, room, sizeof(*links));
	for (u32 i = 0; i < chain->nr; i++) {
		const struct chain_link *given = codec->writing ? &chain->links[i] : &link;

		link.ip = code_delta(codec, given->ip, link.ip);
		link.sp = code_delta(codec, given->sp, link.sp);
		link.flags = code_number(codec, given->flags);
		links[i] = link;
	}
	chain->links = links;
}

static void code_lbr(struct usk_codec *codec, struct lbr *lbr)
{
	struct branch *branches, branch = {};

	lbr->at_pebs = code_bounded(codec, lbr->at_pebs, 1);
	lbr->nr = code_limited(codec, lbr->nr, USK_MAX_BRANCHES, "branches in an LBR");
	branches = room_for(codec, &lbr->nr, &codec->branches, sizeof(branch));
	for (u32 i = 0; i < lbr->nr; i++) {
		const struct branch *given = codec->writing ? &lbr->branches[i] : &branch;

		/* A branch lands a little before the start of the next newer one. */
		branch.to = code_delta(codec, given->to, branch.from);
		branch.from = code_delta(codec, given->from, branch.to);
		branch.info = code_number(codec, given->info);
		branches[i] = branch;
	}
	lbr->branches = branches;
}

/*
 * A line's bytes are in the record only if they are new. Returns NULL for a line whose bytes were in
 * a damaged chunk. @number is that of the line before, and becomes this one's.
 */
static const struct code_line *code_line(struct usk_codec *codec, const struct code_line *given,
					 u64 *number)
{
	struct code_line *known =
		&codec->known_lines[given->address / CODE_LINE_SIZE % USK_KNOWN_LINES];
	bool is_new = codec->writing && memcmp(known, given, sizeof(*given)) != 0;
	u64 step =
		code_number(codec, zigzag(given->address / CODE_LINE_SIZE - *number) << 1 | is_new);
	const u8 *bytes = step & 1 ? code_bytes(codec, given->bytes, CODE_LINE_SIZE) : NULL;

	*number += unzigzag(step >> 1);
	known = &codec->known_lines[*number % USK_KNOWN_LINES];
	if (bytes) {
		known->address = *number * CODE_LINE_SIZE;
		memcpy(known->bytes, bytes, CODE_LINE_SIZE);
	}
	return known->address == *number * CODE_LINE_SIZE ? known : NULL;
}

static void code_lines(struct usk_codec *codec, struct code_copy *code, u64 ip)
{
	u32 nr = code_limited(codec, code->nr, MAX_CODE_LINES, "lines of code in a sample");
	const struct code_line *given = code->lines, unused = {};
	u64 number = ip / CODE_LINE_SIZE;

	if (!codec->known_lines) {
		codec->known_lines = g_new0(struct code_line, USK_KNOWN_LINES);
		/* Else this would pass for a line of zeros at address 0. */
		codec->known_lines[0].address = CODE_LINE_SIZE;
	}
	*code = (struct code_copy){ codec->lines, 0 };
	for (u32 i = 0; i < nr; i++) {
		const struct code_line *line =
			code_line(codec, codec->writing ? &given[i] : &unused, &number);

		if (line)
			codec->lines[code->nr++] = *line;
	}
}

/* As plain bytes, since a reader that skips them must not miss a change to the words it knows. */
static void code_outer_stacks(struct usk_codec *codec, struct stack_copy *copies, u64 sp)
{
	u32 nr = 0;

	while (nr < MAX_OUTER_STACKS && copies[nr].size)
		nr++;
	nr = code_bounded(codec, nr, MAX_OUTER_STACKS);
	for (struct stack_copy *copy = copies; copy < copies + nr; copy++) {
		unskew_usk_code_stack_flags(codec, copy);
		copy->base = code_delta(codec, copy->base, sp);
		copy->size =
			code_limited(codec, copy->size, MAX_STACK_COPY, "bytes in a stack copy");
		copy->data = code_bytes(codec, copy->data, copy->size);
	}
}

static void code_hooks(struct usk_codec *codec, struct hooks *hooks)
{
	struct hook *list, hook = {};

	hooks->nr = code_limited(codec, hooks->nr, MAX_HOOKS, "return hooks in a sample");
	list = room_for(codec, &hooks->nr, &codec->hooks, sizeof(hook));
	for (u32 i = 0; i < hooks->nr; i++) {
		const struct hook *given = codec->writing ? &hooks->list[i] : &hook;

		hook.slot = code_delta(codec, given->slot, hook.slot);
		hook.address = code_delta(codec, given->address, hook.address);
		hook.kind = code_number(codec, given->kind);
		list[i] = hook;
	}
	hooks->list = list;
}

static void code_data(struct usk_codec *codec, struct usk_thread *thread, struct data_access *data)
{
	data->address = code_delta(codec, data->address, thread->data_address);
	thread->data_address = data->address;
	data->latency = code_number(codec, data->latency);
	data->source = code_number(codec, data->source);
}

/* What the first release did not have. Each is there if it or a later one is needed. */
static void code_additions(struct usk_codec *codec, struct usk_thread *thread,
			   struct sample *sample)
{
	bool has_data = sample->data.address || sample->data.latency || sample->data.source;
	bool has_third = sample->callchain.stop || has_data;
	bool has_second = sample->outer_stacks[0].size || sample->hooks.nr || has_third;

	if (code_has_more(codec, sample->code.nr || has_second))
		code_lines(codec, &sample->code, sample->ip);
	if (!code_has_more(codec, has_second))
		return;
	code_outer_stacks(codec, sample->outer_stacks, sample->pmi.value[REG_SP]);
	code_hooks(codec, &sample->hooks);
	if (code_has_more(codec, has_third))
		code_chain(codec, &sample->callchain, &codec->callchain);
	if (code_has_more(codec, has_data))
		code_data(codec, thread, &sample->data);
}

void unskew_usk_code_sample(struct usk_codec *codec, u32 tid, u64 time, struct sample *sample)
{
	struct usk_thread *thread = find_thread(codec, tid);
	const struct regs *user;
	u32 parts;

	if (!thread)
		return;
	parts = code_number(codec, codec->writing ? parts_of(sample) : 0);
	sample->event = code_number(codec, sample->event);
	sample->flags = code_number(codec, sample->flags);
	sample->period = code_delta(codec, sample->period, thread->period);
	thread->period = sample->period;
	sample->run_on = code_side_number(codec, SIDE_CLOCKS, sample->run_on);
	if (parts & PART_PMI_TSC)
		sample->pmi_tsc = code_tsc(codec, sample->pmi_tsc, time);
	if (parts & PART_PEBS_TSC)
		sample->pebs_tsc =
			code_side_delta(codec, SIDE_CLOCKS, sample->pebs_tsc, sample->pmi_tsc);

	code_regs(codec, &sample->pmi, &thread->pmi);
	code_pebs_regs(codec, thread, &sample->pebs);
	sample->ip = code_delta(codec, sample->ip, sample->pmi.value[REG_IP]);
	if (parts & PART_USER_REGS)
		code_regs(codec, &sample->user, &thread->user);

	user = parts & PART_USER_REGS ? &sample->user : &sample->pmi;
	if (parts & PART_USER_STACK)
		unskew_usk_code_stack(codec, &thread->user_stack, user->value[REG_SP],
				      &sample->user_stack);
	if (parts & PART_KERNEL_STACK)
		unskew_usk_code_stack(codec, &thread->kernel_stack, sample->pmi.value[REG_SP],
				      &sample->kernel_stack);
	for (int kind = 0; kind < NR_CHAINS && parts & PART_CHAINS; kind++)
		code_chain(codec, &sample->chains[kind], &codec->links[kind]);
	if (parts & PART_LBR)
		code_lbr(codec, &sample->lbr);
	code_additions(codec, thread, sample);
}
