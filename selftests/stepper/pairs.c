// SPDX-License-Identifier: GPL-2.0-only
#include <linux/perf_event.h>

#include "base/parse.h"
#include "pairs.h"

#define PID 1
#define LBR_DEPTH 32
#define HISTORY (2 * MAX_WINDOW)
#define COPY_SIZE (64 << 10)
#define RED_ZONE 128
/* A fast CPU, so that counting an instruction as a cycle would overrate the LBR's reach. */
#define INSTRUCTIONS_PER_CYCLE 4
#define LATENCY_CYCLES 5

const struct model models[] = {
	{ "plain", 2, LBR_OFF, false, RUN_ON_INSTRUCTIONS },
	{ "plain-unknown", 2, LBR_OFF, false, RUN_ON_UNKNOWN },
	{ "any", 2, LBR_ANY, false, RUN_ON_INSTRUCTIONS },
	{ "any-unknown", 2, LBR_ANY, false, RUN_ON_UNKNOWN },
	{ "any-cycles", 2, LBR_ANY, false, RUN_ON_CYCLES },
	{ "any-misses", 2, LBR_ANY, false, RUN_ON_MISSES },
	{ "any-pebs", 2, LBR_ANY, true, RUN_ON_INSTRUCTIONS },
	{ "any-pebs-unknown", 2, LBR_ANY, true, RUN_ON_UNKNOWN },
	{ "calls", 2, LBR_CALL_STACK, false, RUN_ON_INSTRUCTIONS },
	{ "calls-unknown", 2, LBR_CALL_STACK, false, RUN_ON_UNKNOWN },
	{ "calls-pebs", 2, LBR_CALL_STACK, true, RUN_ON_INSTRUCTIONS },
	{ "calls-pebs-unknown", 2, LBR_CALL_STACK, true, RUN_ON_UNKNOWN },
	{ "precise-1", 1, LBR_ANY, false, RUN_ON_INSTRUCTIONS },
	{ "precise-0", 0, LBR_OFF, false, RUN_ON_UNKNOWN },
};

const u32 nr_models = ARRAY_SIZE(models);

struct ring {
	struct branch branches[LBR_DEPTH]; /* newest first */
	u32 nr;
};

/* The machine between two instructions. */
struct instant {
	struct regs regs;
	const struct call *callers;
	enum motion motion; /* of the step that has led here */
	u64 instructions;
	struct ring any;
	struct ring calls;
};

struct pairs {
	struct reader reader;
	const struct plan *plan;
	struct truth *truth;
	struct child child;
	struct shadow shadow;
	struct instant history[HISTORY];
	u64 now;
	bool sampling;
	gint64 sampled; /* instants */
	u64 last_branch_cycle;
	u32 next_pair; /* of this instant: a window and a model */
	u32 chosen_models;
	GArray *mappings; /* that have been passed on */
	GArray *unsent;
	bool vdso_sent;
	struct record record;
	struct stack_copy copy;
	u8 bytes[COPY_SIZE];
};

static struct instant *instant_at(struct pairs *pairs, u64 step)
{
	return &pairs->history[step % HISTORY];
}

static void ring_push(struct ring *ring, struct branch branch)
{
	memmove(ring->branches + 1, ring->branches, (LBR_DEPTH - 1) * sizeof(branch));
	ring->branches[0] = branch;
	ring->nr = MIN(ring->nr + 1, LBR_DEPTH);
}

static void record_branch(struct pairs *pairs, struct instant *instant)
{
	const struct child *child = &pairs->child;
	u64 cycle = instant->instructions / INSTRUCTIONS_PER_CYCLE;
	struct branch branch = { child->from, child->regs.value[REG_IP] };

	if (child->motion < MOTION_BRANCH ||
	    (child->motion == MOTION_BRANCH && branch.to == child->behind))
		return;
	/* The way back from the kernel is recorded, with the kernel's address withheld. */
	if (child->motion >= MOTION_SYSCALL)
		branch.from = 0;
	branch.info = MIN(cycle - pairs->last_branch_cycle, UINT16_MAX) << 4;
	pairs->last_branch_cycle = cycle;
	ring_push(&instant->any, branch);
	if (child->motion == MOTION_CALL ||
	    (child->motion == MOTION_THUNK_CALL && branch.to != child->behind))
		ring_push(&instant->calls, branch);
	else if (child->motion == MOTION_RETURN && instant->calls.nr)
		memmove(instant->calls.branches, instant->calls.branches + 1,
			--instant->calls.nr * sizeof(branch));
}

/* The copy starts below SP, as a window may have returned from frames that the event had. */
static void copy_stack(struct pairs *pairs)
{
	u64 sp = pairs->child.regs.value[REG_SP], base = sp;

	for (u64 back = 0; back < MIN(pairs->now, MAX_WINDOW + 1); back++) {
		u64 earlier = instant_at(pairs, pairs->now - back)->regs.value[REG_SP];

		if (earlier < base && sp - earlier < COPY_SIZE / 4)
			base = earlier;
	}
	pairs->copy = (struct stack_copy){ .base = base - RED_ZONE, .data = pairs->bytes };
	pairs->copy.size = child_read(&pairs->child, pairs->copy.base, pairs->bytes, COPY_SIZE);
	if (!pairs->copy.size) {
		pairs->copy.base = sp;
		pairs->copy.size = child_read(&pairs->child, sp, pairs->bytes, COPY_SIZE);
	}
	pairs->copy.reaches_top = pairs->copy.size < COPY_SIZE;
}

static void find_new_mappings(struct pairs *pairs)
{
	g_autoptr(GArray) before = g_steal_pointer(&pairs->mappings);

	pairs->mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping_record));
	child_mappings(&pairs->child, pairs->mappings);
	for (guint i = 0; i < pairs->mappings->len; i++) {
		const struct mapping_record *now =
			&g_array_index(pairs->mappings, struct mapping_record, i);
		bool known = false;

		for (guint k = 0; before && k < before->len; k++) {
			const struct mapping_record *old =
				&g_array_index(before, struct mapping_record, k);

			known |= old->start == now->start && old->size == now->size &&
				 old->path == now->path;
		}
		if (!known)
			g_array_append_vals(pairs->unsent, now, 1);
	}
	pairs->child.remapped = false;
}

static bool advance(struct pairs *pairs)
{
	const struct instant *last = instant_at(pairs, pairs->now);
	struct instant *instant;

	if (pairs->sampled == pairs->plan->steps || !child_step(&pairs->child))
		return false;
	shadow_follow(&pairs->shadow, &pairs->child);
	instant = instant_at(pairs, ++pairs->now);
	*instant = *last;
	instant->regs = pairs->child.regs;
	instant->callers = pairs->shadow.top;
	instant->motion = pairs->child.motion;
	instant->instructions += instant->motion != MOTION_SIGNAL;
	record_branch(pairs, instant);
	if (pairs->child.remapped)
		find_new_mappings(pairs);
	pairs->sampling |= !pairs->plan->from || pairs->plan->from(instant->regs.value[REG_IP]);
	pairs->sampled += pairs->sampling;
	if (pairs->sampling) {
		copy_stack(pairs);
		pairs->next_pair = 0;
	}
	return true;
}

static u64 run_on_of(const struct model *model, const struct instant *pebs,
		     const struct instant *pmi)
{
	switch (model->run_on) {
	case RUN_ON_INSTRUCTIONS:
		return pmi->instructions - pebs->instructions;
	case RUN_ON_CYCLES:
		return pmi->instructions / INSTRUCTIONS_PER_CYCLE -
		       pebs->instructions / INSTRUCTIONS_PER_CYCLE + LATENCY_CYCLES;
	case RUN_ON_MISSES:
		return 1;
	default:
		return 0;
	}
}

/* Returns the instant that the sample's own IP is from, or NULL if no PMU makes such a sample. */
static const struct instant *event_before(struct pairs *pairs, const struct model *model, u64 step)
{
	const struct instant *pebs = instant_at(pairs, step), *event = instant_at(pairs, step - 1);

	if (model->precise < 2)
		return pebs;
	/* These end in the kernel, where a session of user code gets no record. */
	if (pebs->motion == MOTION_SIGRETURN || pebs->motion == MOTION_SIGNAL)
		return NULL;
	if (pebs->motion == MOTION_BRANCH && event->motion == MOTION_COMPARE)
		return instant_at(pairs, step - 2);
	return event;
}

static bool make_sample(struct pairs *pairs, u32 index, u32 window)
{
	const struct model *model = &models[index];
	const struct instant *pmi = instant_at(pairs, pairs->now), *pebs, *event;
	struct sample *sample = &pairs->record.sample;
	const struct ring *ring;

	if (!(pairs->chosen_models & BIT(index)) || window + 2 > pairs->now ||
	    (window && !model->precise))
		return false;
	pebs = instant_at(pairs, pairs->now - window);
	event = event_before(pairs, model, pairs->now - window);
	if (!event || pairs->truth->number++ % pairs->plan->every)
		return false;
	ring = model->lbr == LBR_ANY ? &(model->lbr_at_pebs ? pebs : pmi)->any :
				       &(model->lbr_at_pebs ? pebs : pmi)->calls;
	pairs->record.type = RECORD_SAMPLE;
	*sample = (struct sample){
		.event = index,
		.flags = model->precise > 1 ? SAMPLE_EVENTING_IP : 0,
		.ip = event->regs.value[REG_IP],
		.run_on = run_on_of(model, pebs, pmi),
		.pmi = pmi->regs,
		.user_stack = pairs->copy,
		.lbr = { ring->branches, model->lbr ? ring->nr : 0, model->lbr_at_pebs },
	};
	if (model->precise)
		sample->pebs = pebs->regs;
	if (!memcmp(sample->pebs.value, sample->pmi.value, sizeof(sample->pmi.value)))
		sample->flags |= SAMPLE_WINDOW_EMPTY;
	pairs->truth->window = window;
	pairs->truth->callers = event->callers;
	pairs->truth->recurred = window && (sample->flags & SAMPLE_WINDOW_EMPTY);
	return true;
}

static const struct record *send_mapping(struct pairs *pairs)
{
	struct mapping_record mapping = g_array_index(pairs->unsent, struct mapping_record, 0);
	struct record *record = &pairs->record;

	if (!pairs->vdso_sent && !strcmp(mapping.path, VDSO_NAME)) {
		static u8 image[1 << 16];

		pairs->vdso_sent = true;
		record->type = RECORD_BINARY;
		record->binary = (struct binary_record){
			.path = VDSO_NAME,
			.data = image,
			.size = child_read(&pairs->child, mapping.start, image,
					   MIN(mapping.size, sizeof(image))),
		};
		return record;
	}
	record->type = RECORD_MAPPING;
	record->mapping = mapping;
	g_array_remove_index(pairs->unsent, 0);
	return record;
}

static const struct record *next(struct reader *reader, GError **error)
{
	struct pairs *pairs = (struct pairs *)reader;
	const GArray *windows = pairs->plan->windows;

	do {
		if (pairs->unsent->len)
			return send_mapping(pairs);
		while (pairs->next_pair < windows->len * nr_models) {
			u32 pair = pairs->next_pair++;

			if (make_sample(pairs, pair % nr_models,
					list_item(windows, pair / nr_models)))
				return &pairs->record;
		}
	} while (advance(pairs));
	return NULL;
}

static void release(struct reader *reader)
{
	child_kill(&((struct pairs *)reader)->child);
}

static void describe(struct capture_info *info, const struct model *model)
{
	static const u64 configs[] = {
		[RUN_ON_UNKNOWN] = PERF_COUNT_HW_INSTRUCTIONS,
		[RUN_ON_INSTRUCTIONS] = PERF_COUNT_HW_INSTRUCTIONS,
		[RUN_ON_CYCLES] = PERF_COUNT_HW_CPU_CYCLES,
		[RUN_ON_MISSES] = PERF_COUNT_HW_CACHE_MISSES,
	};
	struct event_info event = {
		.name = g_strdup(model->name),
		.type = PERF_TYPE_HARDWARE,
		.config = configs[model->run_on],
		.precise = model->precise,
		.user = true,
		.lbr = model->lbr,
	};

	g_array_append_val(info->events, event);
}

struct reader *pairs_open(const struct plan *plan, struct truth *truth)
{
	struct pairs *pairs = unskew_reader_new(sizeof(*pairs), -1);

	pairs->reader.next = next;
	pairs->reader.release = release;
	pairs->plan = plan;
	pairs->truth = truth;
	pairs->next_pair = UINT32_MAX;
	pairs->unsent = g_array_new(FALSE, FALSE, sizeof(struct mapping_record));
	pairs->record = (struct record){ .pid = PID, .tid = PID };
	for (u32 i = 0; i < nr_models; i++) {
		describe(&pairs->reader.info, &models[i]);
		if (!plan->models ||
		    g_strv_contains((const char *const *)plan->models, models[i].name))
			pairs->chosen_models |= BIT(i);
	}
	child_start(&pairs->child, plan->argv, plan->with_loader, plan->after_writes);
	shadow_start(&pairs->shadow, &pairs->child, !plan->after_writes);
	pairs->history[0].regs = pairs->child.regs;
	pairs->history[0].callers = pairs->shadow.top;
	return &pairs->reader;
}
