// SPDX-License-Identifier: GPL-2.0-or-later
#include "reconcile/instant.h"
#include "reconcile/window_kernel.h"
#include "trace/kernel_history.h"
#include "trace/kernel_task.h"

/* Where each CPU has the stacks of its NMIs, with four levels of page tables or five. */
#define CPU_ENTRY_AREA 0xfffffe0000000000ULL
#define ENTRY_AREA_BITS 39

/* Added to the error of a place whose callers are not the unwinder's. */
#define NOT_AS_GUESSED BIT(32)

/* The places before the PMI at which the sampled instruction ran. */
struct search {
	const struct stack *guess; /* what the unwinder has made of the PEBS registers */
	const struct link *callers; /* at the likeliest place; NULL if there is none */
	u64 error; /* of that place */
	u64 distance; /* from there to the PMI, in instructions */
	u32 nr_places;
	u32 doubts;
	bool past_run_on; /* a place is further back than the counter has counted */
};

static bool same_callers(const struct link *a, const struct link *b)
{
	for (; a != b; a = a->caller, b = b->caller)
		if (!link_is_kernel(a) || !link_is_kernel(b) || a->ip != b->ip)
			return false;
	return true;
}

static bool has_callers(const struct stack *stack, const struct link *link)
{
	for (u32 i = 1; link_is_kernel(link); i++, link = link->caller)
		if (i == stack->nr || stack->frames[i].ip != link->ip)
			return false;
	return true;
}

static bool run_on_is_sharp(const struct evidence *evidence)
{
	return evidence->sample->run_on && unskew_event_unit(evidence->event) == UNIT_INSTRUCTIONS;
}

/*
 * Considers a place that has these @callers, and lies @distance instructions before the PMI. A
 * run-on in instructions says which place is likeliest. Without one, it is the nearest that agrees
 * with the unwinder, or else the nearest of all.
 */
static void offer_place(const struct reconciler *reconciler, struct search *search,
			const struct link *callers, u64 distance)
{
	u64 error = has_callers(search->guess, callers) ? distance : distance + NOT_AS_GUESSED;

	if (run_on_is_sharp(reconciler->evidence))
		error = unskew_run_on_error(latency_of(reconciler),
					    reconciler->evidence->sample->run_on, distance);
	if (search->callers && !same_callers(search->callers, callers))
		search->doubts |= DOUBT_SEVERAL_PLACES;
	if (search->nr_places++ && error >= search->error)
		return;
	search->callers = callers;
	search->error = error;
	search->distance = distance;
}

/* How many instructions of @run lie behind the one at @ip. */
static u32 count_behind(const struct space *space, const struct past_run *run, u64 ip)
{
	struct site *site = space_site(space, run->ip, false);
	const struct block *block = site ? site_block(site) : NULL;
	u32 index = 0;

	for (u64 at = run->ip; block && at < ip && index + 1 < MIN(run->count, block->count);)
		at += block->lengths[index++];
	return run->count - 1 - index;
}

/* How many instructions can lie between the event and the PMI, going by the counter's run-on. */
static u64 longest_window(const struct evidence *evidence)
{
	u64 run_on = MIN(evidence->sample->run_on, UINT32_MAX);

	if (window_is_empty(evidence))
		return 1; /* the branch of a fused pair */
	switch (run_on ? unskew_event_unit(evidence->event) : UNIT_UNKNOWN) {
	case UNIT_INSTRUCTIONS:
		return run_on + 1;
	case UNIT_CYCLES:
		return run_on * MAX_RETIRED;
	default:
		return UINT64_MAX;
	}
}

/*
 * Looks for the bytes of WRMSR and WRMSRNS. If they are only a part of another instruction, that
 * can cost a proof, but never grant one.
 */
static bool may_write_msr(const struct space *space, const struct past_run *run)
{
	const struct site *site = space_site(space, run->ip, false);
	g_autofree u8 *code = g_malloc(run->size + 1);
	size_t size = site ? unskew_binary_read(site->binary, site->vaddr, code, run->size) : 0;

	return size < run->size || memmem(code, size, "\x0f\x30", 2) ||
	       memmem(code, size, "\x0f\x01\xc6", 3);
}

/*
 * The kernel stops the counter by writing an MSR, as for a switch of tasks, and a PMI that is on its
 * way still comes. The run-on ends at that write, so it cannot rule out a place just before one.
 */
static void search_before_stops(const struct reconciler *reconciler, struct search *search, u32 age)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct kernel_history *history = reconciler->kernel_trace->history;
	u64 ip = evidence->sample->ip, longest = longest_window(evidence);

	for (const struct past_run *run; (run = kernel_history_at(history, age)); age++) {
		u64 counted;
		bool stops;

		if (ip - run->ip >= run->size)
			continue;
		counted = count_behind(evidence->space, run, ip);
		stops = may_write_msr(evidence->space, run);
		for (u32 later = age; !stops && later-- && counted <= longest;) {
			stops = may_write_msr(evidence->space, kernel_history_at(history, later));
			counted += kernel_history_at(history, later)->count;
		}
		if (stops)
			offer_place(reconciler, search, run->callers, MIN(counted, longest - 1));
		search->past_run_on |= stops;
	}
}

/* Offers every place before the PMI at which the sampled instruction can have been the event. */
static void search_places(const struct reconciler *reconciler, struct search *search)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct kernel_trace *traced = reconciler->kernel_trace;
	const struct sample *sample = evidence->sample;
	u64 longest = longest_window(evidence), window = 0;
	const struct past_run *run;
	u32 age = 0;

	/* The sample's IP may be that of an instruction that has not finished, or not begun. */
	if (sample->ip == traced->pmi->ip &&
	    (!(sample->flags & SAMPLE_EVENTING_IP) || !is_precise(evidence) ||
	     (traced->pmi->site && traced->pmi->site->insn.repeats))) {
		offer_place(reconciler, search, traced->pmi->caller, 0);
		if (window_is_empty(evidence))
			return;
	}
	/* The newest runs are those of the PMI's own handler. */
	while ((run = kernel_history_at(traced->history, age++)) &&
	       (run->count || run->callers != traced->pmi))
		;
	for (; window <= longest; window += run->count) {
		run = kernel_history_at(traced->history, age++);
		if (!run) {
			search->doubts |= DOUBT_LBR_REACH;
			return;
		}
		if (sample->ip - run->ip >= run->size)
			continue;
		offer_place(reconciler, search, run->callers,
			    window + count_behind(evidence->space, run, sample->ip));
		if (window_is_empty(evidence))
			return;
	}
	if (!window_is_empty(evidence))
		search_before_stops(reconciler, search, age);
}

/*
 * Fills @stack with the sample's IP and its @callers. The outer frames are those that the PMI has
 * too, and come from @at_pmi. The others have returned in the window, so the trace has shown each
 * of them at least by its return.
 */
static void build(const struct reconciler *reconciler, const struct link *callers,
		  const struct stack *at_pmi, struct stack *stack)
{
	const struct link *pmi = reconciler->kernel_trace->pmi;

	unskew_stack_leaf(reconciler->evidence, END_TRACE_GAP, stack);
	for (;; callers = callers->caller) {
		const struct link *link = pmi->caller;
		u32 index = 1;

		for (; link != callers && link_is_kernel(link); link = link->caller)
			index++;
		if (link == callers) {
			stack->end = END_TRACE_GAP;
			if (index <= at_pmi->nr) {
				u32 first = stack->nr;

				unskew_stack_append(stack, at_pmi, index);
				if (first < stack->nr)
					stack->frames[first].doubts = at_pmi->frames[index].doubts;
			}
			return;
		}
		if (!link_is_kernel(callers))
			return;
		stack_push(stack, callers->ip, callers->site, SOURCE_PT);
		stack_doubt_last(stack, callers->doubts);
	}
}

static void append_traced_user_frames(const struct kernel_trace *traced, struct stack *stack)
{
	u32 first = stack->nr;

	unskew_link_append(traced->entry, stack);
	if (first < stack->nr)
		stack->frames[first].doubts |= DOUBT_ONE_WITNESS;
}

static void append_user_frames(struct reconciler *reconciler, struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct sample *sample = evidence->sample;
	const struct stack *user = evidence->traced ? &evidence->traced->joined : NULL;
	u32 first = stack->nr;

	if (sample->flags & SAMPLE_KERNEL_THREAD)
		return;
	if ((sample->flags & SAMPLE_USER_REGS_UNSURE) || !sample->user.valid) {
		if (reconciler->kernel_trace->entry)
			append_traced_user_frames(reconciler->kernel_trace, stack);
		else if ((sample->flags & SAMPLE_USER_REGS_UNSURE) ||
			 evidence->space->mappings->len)
			stack->end = END_NO_REGS;
		return;
	}
	if (!user) {
		unskew_user_stack_at_pmi(reconciler, &reconciler->scratch.pmi);
		user = &reconciler->scratch.pmi;
	}
	/* A task that exits has lost its stack, and its thread in the trace. */
	if (!evidence->traced && user->nr == 1 && user->end != END_ROOT &&
	    reconciler->kernel_trace->entry) {
		append_traced_user_frames(reconciler->kernel_trace, stack);
		return;
	}
	unskew_stack_append(stack, user, 0);
	if (first < stack->nr)
		stack->frames[first].source = SOURCE_KERNEL;
}

/*
 * Whether the PEBS record may be later than its PMI, so that the event is not in the trace before
 * that. A counter can still overflow on the way into a PMI that it did not raise, and that PMI then
 * takes its record. Such a record has its SP on the NMI's stack, from where the module makes no
 * walk.
 *
 * With several events, a missing walk is sign enough. A lone event meets only the rare PMIs of the
 * watchdog or the trace buffer, so its SP has to be seen on such a stack too.
 */
static bool may_follow_its_pmi(const struct evidence *evidence)
{
	bool in_entry_area = evidence->sample->pebs.value[REG_SP] >> ENTRY_AREA_BITS ==
			     CPU_ENTRY_AREA >> ENTRY_AREA_BITS;

	return (evidence->event->shares_pmis || in_entry_area) && !window_is_empty(evidence) &&
	       !(evidence->sample->flags & SAMPLE_WINDOW_EMPTY) &&
	       evidence->sample->chains[CHAIN_KERNEL_PEBS].stop == CHAIN_ABSENT;
}

void unskew_best_by_kernel_trace(struct reconciler *reconciler, struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct kernel_trace *traced = reconciler->kernel_trace;
	struct search search = { .guess = stack };
	enum proof proof = window_is_empty(evidence) ? stack->proof : PROOF_TRACE;
	u32 kept = stack->doubts & (DOUBT_IBS | DOUBT_ONE_REGISTER_SET | DOUBT_NEXT_IP);

	if (traced->refuted)
		stack->doubts |= DOUBT_TRACE_DISAGREES;
	if (traced->refuted || (kept & DOUBT_NEXT_IP) || may_follow_its_pmi(evidence))
		return;
	search_places(reconciler, &search);
	if (!search.callers) {
		evidence_note(evidence, "the trace does not show the event before this PMI");
		stack->doubts |= traced->joined.doubts;
		return;
	}
	evidence_note(evidence, "the trace shows the event in the kernel, %s",
		      search.doubts & DOUBT_SEVERAL_PLACES ? "at places whose stacks differ" :
							     "with one stack");
	if (search.nr_places == 1 && !search.past_run_on && !window_is_empty(evidence)) {
		reconciler->window = (int)search.distance;
		if (run_on_is_sharp(evidence))
			unskew_run_on_learn(latency_of(reconciler), evidence->sample->run_on,
					    search.distance);
	}
	build(reconciler, search.callers, &traced->joined, stack);
	if (stack->end == END_ROOT)
		append_user_frames(reconciler, stack);
	stack->doubts |= kept | search.doubts;
	stack->proof = search.doubts ? PROOF_NONE : proof;
}

void unskew_stack_by_kernel_trace(struct reconciler *reconciler, struct stack *stack)
{
	struct search search = { .guess = stack };

	unskew_stack_at_event(reconciler, window_is_empty(reconciler->evidence) ? 0 : WALK_STALE,
			      NULL, stack);
	if (reconciler->kernel_trace->pmi)
		search_places(reconciler, &search);
	unskew_stack_leaf(reconciler->evidence, END_TRACE_GAP, stack);
	if (!search.callers)
		return;
	unskew_link_append(search.callers, stack);
	if (reconciler->kernel_trace->entry)
		return;
	while (!is_kernel_address(stack_last(stack)->ip))
		stack->nr--;
	if (stack->end == END_ROOT && !(reconciler->evidence->sample->flags & SAMPLE_KERNEL_THREAD))
		stack->end = END_NO_REGS;
}
