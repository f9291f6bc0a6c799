// SPDX-License-Identifier: GPL-2.0-only
#include "usk_records.h"

#define NR_THREADS 3

u32 below(struct source *source, u32 limit)
{
	return g_rand_int(source->random) % limit;
}

/* Of any magnitude, the extremes included. */
static u64 any(struct source *source)
{
	u64 bits = (u64)g_rand_int(source->random) << 32 | g_rand_int(source->random);

	bits = bits >> below(source, 64) >> 1;
	return below(source, 4) ? bits : ~bits;
}

struct source new_source(u32 seed, u32 max_stack)
{
	return (struct source){ g_rand_new_with_seed(seed), 0, max_stack,
				g_malloc0((64U << 10) + max_stack) };
}

void free_source(struct source *source)
{
	g_rand_free(source->random);
	g_free(source->memory);
}

static void make_regs(struct source *source, struct regs *regs)
{
	u32 valid = below(source, 3) ? BIT(NR_REGS) - 1 : below(source, BIT(NR_REGS));

	source->regs.value[below(source, NR_REGS)] = any(source);
	for (int reg = 0; reg < NR_REGS; reg++) {
		if (valid & BIT(reg))
			regs_set(regs, reg, source->regs.value[reg]);
	}
}

static void make_stack(struct source *source, struct stack_copy *copy)
{
	u32 start = below(source, 5) ? 8 * below(source, 64) : below(source, 64U << 10);
	u32 size = below(source, 20) ? 1 + below(source, source->max_stack) : source->max_stack;

	for (u32 changes = below(source, 20); changes; changes--)
		source->memory[start + below(source, size)] = below(source, 256);
	copy->base = (below(source, 20) ? 0x7ffc00000000 : any(source)) + start;
	copy->size = size;
	copy->data = source->memory + start;
	copy->reaches_top = below(source, 2);
	if (!below(source, 10))
		copy->holes[below(source, ARRAY_SIZE(copy->holes))] = any(source);
}

static void make_sample(struct source *source, struct sample *sample)
{
	struct chain_link *link = &source->links[below(source, ARRAY_SIZE(source->links))];
	struct branch *branch = &source->branches[below(source, ARRAY_SIZE(source->branches))];
	struct code_line *line = &source->lines[below(source, ARRAY_SIZE(source->lines))];

	sample->flags = below(source, 512);
	sample->ip = any(source);
	sample->period = any(source);
	sample->pebs_tsc = below(source, 2) ? any(source) : 0;
	sample->pmi_tsc = below(source, 2) ? any(source) : 0;
	sample->run_on = any(source);
	make_regs(source, &sample->pmi);
	if (below(source, 4))
		make_regs(source, &sample->pebs);
	if (!below(source, 4)) {
		make_regs(source, &sample->user);
		make_stack(source, &sample->kernel_stack);
		for (u32 i = 0; i < MAX_OUTER_STACKS && !below(source, 3); i++)
			make_stack(source, &sample->outer_stacks[i]);
	}
	if (below(source, 8))
		make_stack(source, &sample->user_stack);

	*link = (struct chain_link){ any(source), any(source), below(source, 4) };
	*branch = (struct branch){ any(source), any(source), any(source) };
	for (int kind = 0; kind < NR_CHAINS; kind++) {
		if (!below(source, 4))
			sample->chains[kind] =
				(struct chain){ source->links + kind, below(source, 30),
						1 + below(source, NR_CHAIN_STOPS - 1) };
	}
	if (!below(source, 4))
		sample->lbr = (struct lbr){ source->branches, below(source, 33), below(source, 2) };

	line->address = any(source) & ~(u64)(CODE_LINE_SIZE - 1);
	line->bytes[below(source, CODE_LINE_SIZE)] = below(source, 256);
	sample->code =
		(struct code_copy){ source->lines, below(source, ARRAY_SIZE(source->lines)) };

	source->hooks[below(source, ARRAY_SIZE(source->hooks))] =
		(struct hook){ any(source), any(source), below(source, NR_HOOK_KINDS) };
	if (!below(source, 4))
		sample->hooks =
			(struct hooks){ source->hooks, below(source, ARRAY_SIZE(source->hooks)) };
	if (!below(source, 4))
		sample->callchain =
			(struct chain){ source->links, below(source, 30), CHAIN_UNRECORDED };
	if (!below(source, 4))
		sample->data = (struct data_access){ any(source), below(source, 2), any(source) };
}

static const struct orc_entry orc_entries[] = {
	{ -64, INT16_MAX, -48, ORC_BASE_SP, ORC_BASE_PREV_SP, ORC_CALL, false },
	{ -61, INT16_MIN, 0, ORC_BASE_SP_INDIRECT, ORC_BASE_UNDEFINED, ORC_REGS_PARTIAL, true },
};

void make_record(struct source *source, struct record *record)
{
	static const char *const texts[] = { "", "/usr/lib/libc.so.6", "a\nb \xff\"" };
	struct build_id id = { below(source, MAX_BUILD_ID + 1) };
	const char *text = texts[below(source, ARRAY_SIZE(texts))];
	const u8 *data = source->memory;
	u32 size = below(source, 300);

	memset(id.bytes, below(source, 256), id.size);
	memset(record, 0, sizeof(*record));
	record->type = below(source, 3) ? RECORD_SAMPLE : below(source, NR_RECORD_TYPES);
	record->pid = any(source);
	record->tid = below(source, NR_THREADS) - 1;
	record->cpu = below(source, 5) - 1;
	source->time += any(source) >> 20;
	record->time = source->time;
	if (record->type == RECORD_SAMPLE)
		make_sample(source, &record->sample);
	else if (record->type == RECORD_MAPPING)
		record->mapping = (struct mapping_record){
			any(source), any(source), 7,	id, 9,
			text,	     any(source), size, 5,  .superseded = size % 2
		};
	else if (record->type == RECORD_COMM)
		record->comm = (struct comm_record){ text, size % 2 };
	else if (record->type == RECORD_FORK || record->type == RECORD_EXIT)
		record->task = (struct task_record){ any(source), size };
	else if (record->type == RECORD_LOSS)
		record->loss = (struct loss_record){ LOSS_THROTTLES + size % 3, any(source) };
	else if (record->type == RECORD_BINARY)
		record->binary = (struct binary_record){ text, id, data, size };
	else if (record->type == RECORD_SYMBOLS)
		record->symbols = (struct symbols_record){ text, strlen(text) };
	else if (record->type == RECORD_CODE)
		record->code = (struct code_record){ any(source), data, size };
	else if (record->type == RECORD_ORC)
		record->orc = (struct orc_record){ any(source), size, orc_entries, size % 3 };
	else if (record->type == RECORD_CHANGE)
		record->change = (struct change_record){ size % (CHANGE_UNSURE + 1),
							 BIT(63) | any(source) >> 2, size, text,
							 "bpf" };
	else if (record->type == RECORD_JIT)
		record->jit = (struct jit_record){
			size % 2 ? JIT_FILE : JIT_CLOCK, any(source), any(source), text, data, size
		};
	else if (record->type == RECORD_TRACE)
		record->trace = (struct trace_record){ any(source), data, size };
	else if (record->type == RECORD_PMU_TIME)
		record->pmu_time = (struct pmu_time){ any(source), size, below(source, 3) };
	else
		record->context_switch.out = size % 2;
}

#define SAME(field) (a->field == b->field)
#define SAME_BYTES(field, size) ((size) == 0 || !memcmp(a->field, b->field, size))
#define SAME_ID(field) (!memcmp(&a->field, &b->field, sizeof(struct build_id)))

static bool same_regs(const struct regs *a, const struct regs *b)
{
	return SAME(valid) && SAME_BYTES(value, sizeof(a->value));
}

static bool same_stack(const struct stack_copy *a, const struct stack_copy *b)
{
	return SAME(base) && SAME(size) && SAME(reaches_top) && SAME_BYTES(data, a->size) &&
	       SAME_BYTES(holes, sizeof(a->holes));
}

static bool same_chain(const struct chain *a, const struct chain *b)
{
	bool same = SAME(nr) && SAME(stop);

	for (u32 i = 0; same && i < a->nr; i++)
		same = SAME(links[i].ip) && SAME(links[i].sp) && SAME(links[i].flags);
	return same;
}

static bool same_additions(const struct sample *a, const struct sample *b)
{
	for (u32 i = 0; i < MAX_OUTER_STACKS; i++)
		if (!same_stack(&a->outer_stacks[i], &b->outer_stacks[i]))
			return false;
	for (u32 i = 0; i < MIN(a->hooks.nr, b->hooks.nr); i++)
		if (!SAME(hooks.list[i].slot) || !SAME(hooks.list[i].address) ||
		    !SAME(hooks.list[i].kind))
			return false;
	return same_chain(&a->callchain, &b->callchain) && SAME(data.address) &&
	       SAME(data.latency) && SAME(data.source) && SAME(hooks.nr) && SAME(code.nr) &&
	       SAME_BYTES(code.lines, a->code.nr * sizeof(struct code_line));
}

static bool same_sample(const struct sample *a, const struct sample *b)
{
	for (int kind = 0; kind < NR_CHAINS; kind++) {
		if (!same_chain(&a->chains[kind], &b->chains[kind]))
			return false;
	}
	return SAME(event) && SAME(flags) && SAME(ip) && SAME(period) && SAME(pebs_tsc) &&
	       SAME(pmi_tsc) && SAME(run_on) && same_regs(&a->pebs, &b->pebs) &&
	       same_regs(&a->pmi, &b->pmi) && same_regs(&a->user, &b->user) &&
	       same_stack(&a->user_stack, &b->user_stack) &&
	       same_stack(&a->kernel_stack, &b->kernel_stack) && SAME(lbr.nr) &&
	       SAME(lbr.at_pebs) && SAME_BYTES(lbr.branches, a->lbr.nr * sizeof(struct branch)) &&
	       same_additions(a, b);
}

bool same_record(const struct record *a, const struct record *b)
{
	if (!SAME(type) || !SAME(pid) || !SAME(tid) || !SAME(cpu) || !SAME(time))
		return false;
	switch (a->type) {
	case RECORD_SAMPLE:
		return same_sample(&a->sample, &b->sample);
	case RECORD_MAPPING:
		return SAME(mapping.start) && SAME(mapping.size) && SAME(mapping.offset) &&
		       SAME(mapping.inode) && SAME(mapping.device) && SAME(mapping.generation) &&
		       SAME(mapping.code_sum) && SAME(mapping.superseded) &&
		       SAME_ID(mapping.build_id) && !strcmp(a->mapping.path, b->mapping.path);
	case RECORD_COMM:
		return SAME(comm.exec) && !strcmp(a->comm.name, b->comm.name);
	case RECORD_LOSS:
		return SAME(loss.kind) && SAME(loss.count);
	case RECORD_BINARY:
		return !strcmp(a->binary.path, b->binary.path) && SAME_ID(binary.build_id) &&
		       SAME(binary.size) && SAME_BYTES(binary.data, a->binary.size);
	case RECORD_SYMBOLS:
		return SAME(symbols.size) && SAME_BYTES(symbols.text, a->symbols.size);
	case RECORD_CODE:
		return SAME(code.address) && SAME(code.size) && SAME_BYTES(code.data, a->code.size);
	case RECORD_ORC:
		return SAME(orc.address) && SAME(orc.size) && SAME(orc.nr) &&
		       SAME_BYTES(orc.entries, a->orc.nr * sizeof(struct orc_entry));
	case RECORD_CHANGE:
		return SAME(change.kind) && SAME(change.address) && SAME(change.size) &&
		       !strcmp(a->change.name, b->change.name) &&
		       !strcmp(a->change.owner, b->change.owner);
	case RECORD_JIT:
		return SAME(jit.kind) && SAME(jit.since) && SAME(jit.address) && SAME(jit.size) &&
		       !strcmp(a->jit.path, b->jit.path) && SAME_BYTES(jit.data, a->jit.size);
	case RECORD_TRACE:
		return SAME(trace.offset) && SAME(trace.size) &&
		       SAME_BYTES(trace.data, a->trace.size);
	case RECORD_PMU_TIME:
		return SAME(pmu_time.enabled) && SAME(pmu_time.running) && SAME(pmu_time.event);
	case RECORD_SWITCH:
		return SAME(context_switch.out);
	default:
		return SAME(task.parent_pid) && SAME(task.parent_tid);
	}
}
