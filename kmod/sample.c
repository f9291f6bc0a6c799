// SPDX-License-Identifier: GPL-2.0-only
/*
 * Builds a sample. Its fixed part is put together in private memory, and reaches the ring only
 * after what the session may not see has been taken out.
 */
#include <linux/sched/clock.h>

#include "callchain.h"
#include "code.h"
#include "compat.h"
#include "counter.h"
#include "data.h"
#include "entry.h"
#include "fp.h"
#include "hooks.h"
#include "lbr.h"
#include "nmi.h"
#include "pebs.h"
#include "regs.h"
#include "sample.h"
#include "unwind.h"

/* What perf sets event->hw.interrupts to when it throttles the event. */
#define THROTTLED (~0ULL)
#define IBS_POPPED_BYTES 384
#define PLACE_REGS (UNSKEW_ALL_REGS & ~BIT(UNSKEW_REG_FLAGS))

struct overflow {
	struct unskew_session *session;
	struct perf_event *event;
	struct perf_sample_data *data;
	const struct pt_regs *regs; /* as perf gave them */
	struct pt_regs *pmi_regs; /* NULL if a precise event's PMI was no NMI, as under Xen */
	u64 tsc;
};

static bool sees_kernel(const struct unskew_config *config)
{
	return config->flags & UNSKEW_CONFIG_KERNEL;
}

/* A session that does not ask for more gets the layout of the first release. */
static u32 fixed_size(const struct unskew_config *config)
{
	if (config->flags & UNSKEW_CONFIG_DATA)
		return sizeof(struct unskew_data_sample);
	if (config->flags & UNSKEW_CONFIG_FULL)
		return sizeof(struct unskew_full_sample);
	return config->flags & UNSKEW_CONFIG_CODE ? sizeof(struct unskew_code_sample) :
						    sizeof(struct unskew_sample);
}

static bool is_kernel_set(const struct unskew_regs *set)
{
	return unskew_is_kernel_address(set->value[UNSKEW_REG_IP]) ||
	       unskew_is_kernel_address(set->value[UNSKEW_REG_SP]);
}

/*
 * Whether both sets have the IP and every general register, with equal values. This is the evidence
 * for an empty window. The kernel's memcmp() may go byte by byte, so it is not used.
 */
static bool same_place(const struct unskew_regs *a, const struct unskew_regs *b)
{
	if ((a->valid & b->valid & PLACE_REGS) != PLACE_REGS)
		return false;
	for (int reg = UNSKEW_REG_IP; reg >= 0; reg--) {
		if (a->value[reg] != b->value[reg])
			return false;
	}
	return true;
}

static void read_pebs_regs(struct unskew_sample *sample, const struct overflow *overflow)
{
	const struct unskew_config *config = &overflow->session->config;

	if (!config->precise)
		return;
	if (overflow->regs->flags & PERF_EFLAGS_EXACT)
		sample->flags |= UNSKEW_SAMPLE_EVENTING_IP;
	if (unskew_uses_ibs(config))
		return;
	unskew_pebs_read(sample, overflow->event, overflow->regs);
	/* The record of an instruction that enters the kernel is taken on the other side. */
	if (!sees_kernel(config) &&
	    (is_kernel_set(&sample->pebs) || unskew_is_kernel_address(sample->ip)))
		unskew_regs_keep(&sample->pebs, 0);
}

/*
 * Fills in the PMI's registers and, if it struck the kernel, those at which the task entered that.
 * Returns the set that goes with the user stack, which may be empty.
 */
static struct unskew_regs *read_pmi_regs(struct unskew_sample *sample,
					 const struct overflow *overflow)
{
	struct pt_regs *regs = overflow->pmi_regs;
	struct unskew_regs *user = &sample->pmi;

	if (!regs)
		return user;
	if (user_mode(regs)) {
		unskew_regs_load(user, regs);
		if (!user_64bit_mode(regs))
			sample->flags |= UNSKEW_SAMPLE_32BIT;
		return user;
	}

	if (sees_kernel(&overflow->session->config)) {
		unskew_regs_load(&sample->pmi, regs);
		user = &sample->user;
	}
	sample->flags |= UNSKEW_SAMPLE_PMI_IN_KERNEL;
	sample->flags |= unskew_entry_read_regs(user, regs, &sample->pebs);
	if (is_kernel_set(user))
		unskew_regs_keep(user, 0);
	return user;
}

/* IBS does not say where SP was at the event, so the frames of a few returns are allowed for. */
static unsigned long event_sp(const struct unskew_sample *sample, unsigned long pmi_sp,
			      const struct unskew_config *config)
{
	return unskew_uses_ibs(config) ? pmi_sp - IBS_POPPED_BYTES :
					 sample->pebs.value[UNSKEW_REG_SP];
}

static void capture_user(struct unskew_output *out, struct unskew_sample *sample,
			 const struct unskew_regs *user, const struct unskew_config *config)
{
	bool is_32bit = sample->flags & UNSKEW_SAMPLE_32BIT;
	struct unskew_chain *chain = &sample->chains[UNSKEW_CHAIN_USER_FP];
	struct unskew_range stack = { .start = user->value[UNSKEW_REG_SP] };

	if (!unskew_regs_have(user, UNSKEW_REG_SP) || !current->mm)
		return;
	stack.end = unskew_stack_user_top(stack.start, is_32bit);
	unskew_stack_copy_user(out, &sample->user_stack, stack.end, stack.start,
			       event_sp(sample, stack.start, config), config->stack_size);
	if (config->flags & UNSKEW_CONFIG_FP)
		chain->stop = unskew_fp_walk_user(out, chain, stack, user->value[UNSKEW_REG_BP],
						  config, is_32bit);
}

/*
 * Walks the kernel's stack from the PEBS registers, if their SP is on the task's stack or on
 * @stack, which is the PMI's. A record may also be from the end of the last NMI, whose frames this
 * NMI has overwritten.
 */
static void walk_from_pebs(struct unskew_output *out, struct unskew_sample *sample,
			   struct unskew_range stack)
{
	struct unskew_chain *chain = &sample->chains[UNSKEW_CHAIN_KERNEL_PEBS];
	const u64 *regs = sample->pebs.value;

	if (!unskew_range_holds(stack, regs[UNSKEW_REG_SP], 0))
		stack = unskew_stack_of_task();
	if (!unskew_range_holds(stack, regs[UNSKEW_REG_SP], 0))
		return;
	stack.start = regs[UNSKEW_REG_SP];
	/* The kernel's own walk of frame pointers answers a stale one with a dump in its log. */
	if (IS_ENABLED(CONFIG_UNWINDER_FRAME_POINTER))
		chain->stop =
			unskew_fp_walk_kernel(out, chain, stack, regs[UNSKEW_REG_BP], THREAD_SIZE);
	else
		unskew_unwind_from_pebs(out, chain, &sample->pebs);
}

/*
 * Takes the kernel's stack and its walks. This is of no use for a PMI in user mode, whose handler
 * runs on the task's kernel stack, over whatever was there.
 */
static void capture_kernel(struct unskew_output *out, struct unskew_sample *sample,
			   struct pt_regs *regs, const struct unskew_config *config)
{
	struct unskew_chain *chains = sample->chains, *fp = &chains[UNSKEW_CHAIN_KERNEL_FP];
	unsigned long outer_sp;
	struct unskew_range stack = unskew_unwind_find_stack(regs->sp, &outer_sp);

	if (IS_ENABLED(CONFIG_UNWINDER_FRAME_POINTER))
		sample->flags |= UNSKEW_SAMPLE_KERNEL_BY_FP;
	unskew_unwind_from_pmi(out, &chains[UNSKEW_CHAIN_KERNEL_PMI], regs);
	unskew_unwind_resume(out, &chains[UNSKEW_CHAIN_KERNEL_RESUMED],
			     &chains[UNSKEW_CHAIN_KERNEL_PMI], regs, stack);
	if (unskew_is_kernel_address(sample->pebs.value[UNSKEW_REG_IP]) &&
	    !(sample->flags & UNSKEW_SAMPLE_WINDOW_EMPTY))
		walk_from_pebs(out, sample, stack);

	if (!stack.end && config->flags & UNSKEW_CONFIG_FULL) {
		stack = unskew_stack_of_next_task(regs->sp);
		sample->flags |= stack.end ? UNSKEW_SAMPLE_NEXT_STACK : 0;
	}
	if (stack.end)
		unskew_stack_copy_kernel(out, &sample->kernel_stack, stack, regs->sp,
					 event_sp(sample, regs->sp, config), config->stack_size);
	if (!(config->flags & UNSKEW_CONFIG_FP))
		return;
	stack.start = regs->sp;
	fp->stop = unskew_fp_walk_kernel(out, fp, stack, regs->bp, config->fp_max_frame);
}

static void build(struct unskew_output *out, struct unskew_sample *sample,
		  const struct overflow *overflow)
{
	const struct unskew_config *config = &overflow->session->config;
	struct pid_namespace *pid_ns = overflow->session->pid_ns;
	struct unskew_regs *user;

	memset(sample, 0, sizeof(*sample));
	sample->fixed_size = fixed_size(config);
	sample->time = local_clock();
	sample->pid = task_tgid_nr_ns(current, pid_ns);
	sample->tid = task_pid_nr_ns(current, pid_ns);
	sample->ip = overflow->regs->ip;
	sample->period = overflow->data->period;
	sample->pmi_tsc = overflow->tsc;
	if (overflow->event->hw.interrupts == THROTTLED)
		sample->flags |= UNSKEW_SAMPLE_THROTTLED;

	read_pebs_regs(sample, overflow);
	user = read_pmi_regs(sample, overflow);
	if (same_place(&sample->pebs, &sample->pmi))
		sample->flags |= UNSKEW_SAMPLE_WINDOW_EMPTY;
	/* A user-mode event that skids into the kernel is put down to where it entered. */
	if (!sees_kernel(config) && unskew_is_kernel_address(sample->ip)) {
		sample->ip = user->value[UNSKEW_REG_IP];
		sample->flags &= ~UNSKEW_SAMPLE_EVENTING_IP;
	}

	capture_user(out, sample, user, config);
	if (sample->flags & UNSKEW_SAMPLE_PMI_IN_KERNEL && sees_kernel(config))
		capture_kernel(out, sample, overflow->pmi_regs, config);
	unskew_lbr_copy(out, sample, overflow->data, config);

	unskew_regs_keep(user, config->user_regs);
	if (!is_kernel_set(&sample->pebs))
		unskew_regs_keep(&sample->pebs, config->user_regs);
}

static void copy_outer_stacks(struct unskew_output *out, struct unskew_stack *copies,
			      unsigned long sp, u32 limit)
{
	unsigned long outer_sp;

	unskew_unwind_find_stack(sp, &outer_sp);
	for (unsigned int i = 0; i < UNSKEW_MAX_OUTER_STACKS && outer_sp; i++) {
		struct unskew_stack copy = {};
		struct unskew_range stack;

		sp = outer_sp;
		stack = unskew_unwind_find_stack(sp, &outer_sp);
		unskew_stack_copy_kernel(out, &copy, stack, sp, sp, limit);
		copies[i] = copy;
	}
}

/* Fills in what follows @sample in @record, as far as the session has asked for it. */
static void extend(struct unskew_output *out, struct unskew_full_sample *record,
		   struct unskew_sample *sample, const struct overflow *overflow)
{
	const struct unskew_config *config = &overflow->session->config;
	bool in_kernel = sample->flags & UNSKEW_SAMPLE_PMI_IN_KERNEL && sees_kernel(config);

	if (!(config->flags & (UNSKEW_CONFIG_CODE | UNSKEW_CONFIG_FULL)))
		return;
	sample->flags |= UNSKEW_SAMPLE_CODE;
	record->code.lines = unskew_code_copy(out, sample);
	if (!(config->flags & UNSKEW_CONFIG_FULL))
		return;
	sample->flags |= UNSKEW_SAMPLE_FULL;
	memset(record->outer_stacks, 0, sizeof(record->outer_stacks));
	if (in_kernel)
		copy_outer_stacks(out, record->outer_stacks, sample->pmi.value[UNSKEW_REG_SP],
				  config->stack_size);
	record->hooks = unskew_hooks_copy(out, in_kernel);
	record->callchain = (struct unskew_chain){};
	if (config->flags & UNSKEW_CONFIG_CALLCHAIN && overflow->pmi_regs)
		record->callchain = unskew_callchain_copy(out, overflow->event, overflow->data,
							  overflow->pmi_regs,
							  in_kernel ? &sample->user : &sample->pmi);
	if (!(config->flags & UNSKEW_CONFIG_DATA))
		return;
	sample->flags |= UNSKEW_SAMPLE_DATA;
	container_of(record, struct unskew_data_sample, full)->data =
		unskew_data_read(overflow->event, overflow->data, overflow->regs, config);
}

/*
 * Writes a sample to this CPU's ring, and returns whether it fitted. Context: the overflow handler,
 * as the only writer of @state.
 */
static bool deliver(struct unskew_cpu *state, const struct overflow *overflow)
{
	struct unskew_session *session = overflow->session;
	struct unskew_ring *ring = unskew_session_ring(session, smp_processor_id());
	struct unskew_full_sample *record;
	struct unskew_output out;
	bool delivered;

	if (!ring)
		return false;
	unskew_ring_begin(ring, &out);
	record = unskew_output_take(&out, fixed_size(&session->config));
	if (record) {
		build(&out, &state->draft, overflow);
		extend(&out, record, &state->draft, overflow);
		record->code.sample = state->draft;
	}
	delivered = unskew_ring_end(ring, &out, UNSKEW_RECORD_SAMPLE);

	/* The barrier in wq_has_sleeper() pairs with the one in device_poll(). */
	if (unskew_ring_wants_reader(ring) && wq_has_sleeper(&session->readers))
		irq_work_queue(&session->wakeup);
	return delivered;
}

/* IBS samples every privilege level, and guests too, whatever was asked for. */
static bool is_unwanted_ibs(const struct unskew_config *config, const struct pt_regs *regs)
{
	u32 level = unskew_is_kernel_address(regs->ip) ? UNSKEW_CONFIG_KERNEL : UNSKEW_CONFIG_USER;

	return unskew_uses_ibs(config) && (!(config->flags & level) || current->flags & PF_VCPU);
}

void unskew_sample_take(struct perf_event *event, struct perf_sample_data *data,
			struct pt_regs *regs)
{
	const struct unskew_counter *counter = event->overflow_handler_context;
	const struct unskew_interrupt *nmi = unskew_nmi_current();
	struct unskew_session *session = counter->session;
	struct unskew_cpu *state = this_cpu_ptr(session->cpus);
	struct overflow overflow = { session, event, data, regs };
	bool delivered;

	unskew_lbr_note_overflow(&session->config);
	if (!READ_ONCE(session->running))
		return;
	if (event->hw.interrupts == THROTTLED)
		local64_inc(&state->throttles);
	if (is_unwanted_ibs(&session->config, regs))
		return;

	overflow.tsc = nmi ? nmi->tsc : rdtsc();
	if (!session->config.precise)
		overflow.pmi_regs = regs;
	else if (nmi)
		overflow.pmi_regs = nmi->regs;

	delivered = local_inc_return(&state->writers) == 1 && deliver(state, &overflow);
	barrier();
	local_dec(&state->writers);
	local64_inc(delivered ? &state->delivered : &state->lost);
}
