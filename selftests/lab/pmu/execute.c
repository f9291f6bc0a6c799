// SPDX-License-Identifier: GPL-2.0-only
/* Follows execution from block to block, and tells each part of the PMU what retired. */
#include "softpmu.h"

#define USER32_CS 0x23

/* Call after any change to what is enabled. */
void execute_update(struct cpu *cpu)
{
	bool tracing = cpu->pt.ctl & PT_CTL_TRACE;

	counters_configure(cpu);
	cpu->pmu_on_in_kernel = cpu->counters.running[1] || lbr_is_on(cpu) || cpu->meter.on ||
				(tracing && (cpu->pt.ctl & PT_CTL_OS));
	cpu->pmu_on = cpu->pmu_on_in_kernel || cpu->counters.running[0] || tracing ||
		      cpu->pmi.countdown != NEVER;
}

static void record_transfer(struct cpu *cpu, const struct transfer *transfer)
{
	if (lbr_is_on(cpu))
		lbr_transfer(cpu, transfer);
	if (cpu->pt.ctl & PT_CTL_TRACE)
		pt_transfer(cpu, transfer);
}

/* Faults, REP prefixes and device accesses leave a block early. */
static u32 retired_length(struct cpu *cpu, const struct block *block, u64 ip, bool fault)
{
	u64 offset = ip - cpu->block_ip;
	u32 last = block->length - 1, length = 0;

	if (cpu->switches->reached_last) {
		bool stuck = offset == block->before[last].offset && (fault || !block->branch);

		return stuck ? last : block->length;
	}
	while (length < last && block->before[length].offset < offset)
		length++;
	return length;
}

static void retire_branch(struct cpu *cpu, const struct block *block, const struct boundary *at)
{
	const struct transfer transfer = {
		.branch = block->branch,
		.from = cpu->block_ip + block->before[block->length - 1].offset,
		.next = cpu->block_ip + block->before[block->length].offset,
		.to = at->ip,
		.fused_from =
			block->fused ? cpu->block_ip + block->before[block->length - 2].offset : 0,
	};

	if (transfer.branch >= BRANCH_FAR_RETURN && !is_kernel(at->ip))
		cpu->compat = guest_reg_at(cpu, at, CS) == USER32_CS;
	if (transfer.branch == BRANCH_FAR_RETURN && cpu->pmi.handling)
		pmi_note_return(cpu, at);
	cpu->stack_may_change = transfer.branch > BRANCH_JUMP ||
				(transfer.branch == BRANCH_JUMP && cpu->task.left_sp);
	if (settings.following && cpu->stack_may_change)
		task_transfer(cpu, &transfer, at);
	if (cpu->pmu_on)
		record_transfer(cpu, &transfer);
}

/* Returns the counters that take a PEBS or IBS record at this boundary. */
static u32 count(struct cpu *cpu, const struct block *block, u32 length, const struct boundary *at)
{
	u32 sampled;

	cpu->instructions += length;
	cpu->cycles += block->before[length].cycles;
	if (!cpu->pmu_on)
		return 0;
	if (cpu->meter.on)
		meter_count(cpu, length);
	if (cpu->pmi.countdown != NEVER)
		cpu->pmi.countdown -= MIN(cpu->pmi.countdown, length);

	sampled = counters_count(cpu, block, length, is_kernel(cpu->block_ip));
	if (settings.sweep)
		sampled = sweep_retire(cpu, block, length);
	sampled = counters_overflow(cpu, sampled);
	if (sampled && at->interrupted && !pmi_may_race(cpu)) {
		counters_postpone(cpu, sampled);
		return 0;
	}
	return sampled;
}

/* A record of a load needs its address. A block may have run on past it, or a string been empty. */
static u32 postpone_unless_loaded(struct cpu *cpu, u32 sampled, u32 event)
{
	u32 unfounded = cpu->load.index == event + 1 ? 0 : sampled & cpu->counters.of_loads;

	counters_postpone(cpu, unfounded);
	return sampled & ~unfounded;
}

/* Accounts for the previous block, now that it is known where that ended. */
static void retire(struct cpu *cpu, const struct boundary *at, bool fault)
{
	const struct block *block = cpu->block;
	u32 length = retired_length(cpu, block, at->ip, fault);
	bool whole = length == block->length;
	struct data_access data = { 0 };
	u32 event, sampled;
	u64 event_ip;

	cpu->block = NULL;
	pmi_hold_others(cpu, false);
	if (!length)
		return;
	event = length - 1 - (whole && block->fused);
	event_ip = cpu->block_ip + block->before[event].offset;
	sampled = count(cpu, block, length, at);
	if (sampled & cpu->counters.of_loads) {
		sampled = postpone_unless_loaded(cpu, sampled, event);
		data = load_describe(cpu, sampled & cpu->counters.of_loads);
	}

	if (block->task_switch < event)
		task_switch(cpu);
	if (sampled && whole && (block->branch == BRANCH_JUMP || block->branch == BRANCH_RETURN))
		task_note_sp(cpu, event_ip,
			     guest_reg_at(cpu, at, SP) - (block->branch == BRANCH_RETURN ? 8 : 0));
	if (sampled)
		truth_event(cpu, sampled, event_ip, &data);
	if (block->task_switch == event)
		task_switch(cpu);
	if (block->task_switch <= event)
		trace_truth_task_switch(cpu);
	if (whole && block->branch)
		retire_branch(cpu, block, at);
	if (sampled) {
		task_note_sp(cpu, at->ip, guest_reg_at(cpu, at, SP));
		truth_pebs(cpu, sampled, at);
	}
	if (sampled & BIT(IBS_COUNTER))
		ibs_record(cpu, event_ip);
	else if (sampled)
		pebs_record(cpu, sampled, event_ip, &data, at);
}

/* How much of the block may run before an overflow or a PMI is due. */
static u32 allowed_length(struct cpu *cpu, struct block *block, u64 ip)
{
	u32 length = settings.sweep ? sweep_begin(cpu, block, ip) :
				      counters_due(cpu, block, is_kernel(ip));

	if (!length && block->length)
		pmi_raise(cpu, ip);
	if (!length)
		return block->length;
	if (!cpu->pmi.masked)
		length = MIN(length, cpu->pmi.countdown);
	return length + (block->fused && length == block->length - 1);
}

static enum watch needed_watch(const struct cpu *cpu, u64 ip)
{
	if (cpu->pmu_on && (!is_kernel(ip) || cpu->pmu_on_in_kernel || cpu->pmi.countdown != NEVER))
		return WATCH_ALL;
	if (settings.following)
		return WATCH_STACK_CHANGES;
	/* To see the return to user mode, or that of the PMI's handler. */
	if (cpu->pmu_on || (settings.sweep && cpu->pmi.handling))
		return WATCH_FAR_BRANCHES;
	return WATCH_NONE;
}

static void watch(struct cpu *cpu, enum watch level)
{
	if (level >= WATCH_STACK_CHANGES) {
		/* A lost store from stop_others() does no harm: it tries again. */
		atomic_store_explicit(&cpu->switches->watch, level, memory_order_relaxed);
		return;
	}
	cpu->switches->watch = level;
	/* Another CPU may have started the following just before the store. */
	if (settings.following)
		cpu->switches->watch = WATCH_STACK_CHANGES;
}

void execute_block(unsigned int index, void *data)
{
	struct block *block = data;
	struct cpu *cpu = &cpus[index];
	struct boundary at = { 0 };
	enum watch level;
	bool just_cut;

	if (cpu->hook)
		hook_after(index, NULL);
	just_cut = cut_undo(cpu);
	at.ip = guest_reg(cpu, IP);
	if (cpu->block)
		retire(cpu, &at, false);
	if (cpu->hook)
		hook_finish_wrmsr(cpu, at.ip);
	if (at.ip == cpu->invalid_opcode_entry)
		hook_undo_rdpmc_fault(cpu);
	if (!cpu->pmi.countdown || (cpu->pmi.before_user && !is_kernel(at.ip)))
		pmi_raise(cpu, at.ip);
	/* After the PMI, because waiting lets other interrupts in. */
	if (!just_cut)
		cut_wait(cpu, at.ip);

	level = needed_watch(cpu, at.ip);
	if (level < block->watch) {
		watch(cpu, level);
		return;
	}
	watch(cpu, WATCH_ALL);
	/* Reporting every load would slow the many guests that count none. */
	if (!block->shows_loads &&
	    (cpu->counters.of_loads & cpu->counters.running[is_kernel(at.ip)]))
		cut_drop_block(index, NULL);
	if (level == WATCH_ALL && !just_cut) {
		u32 length = allowed_length(cpu, block, at.ip);

		if (length < block->length)
			cut_block(cpu, block, at.ip, length);
	}
	cpu->block = block->length ? block : NULL;
	cpu->block_ip = at.ip;
	cpu->load.index = 0;
	cpu->switches->reached_last = 0;
}

/* An exception reports twice: when it is raised, with a stale @from, and when it is delivered. */
void execute_interrupt(unsigned int index, enum qemu_plugin_discon_type type, u64 from, u64 to,
		       void *unused)
{
	struct {
		u64 ip, cs, flags, sp;
	} pushed = { 0 };
	struct cpu *cpu = &cpus[index];
	bool fault = cpu->faulted, rdpmc = cpu->in_rdpmc;
	struct boundary at;

	cpu->faulted = type == QEMU_PLUGIN_DISCON_EXCEPTION;
	if (cpu->faulted)
		return;
	cpu->in_rdpmc = false;
	if (rdpmc)
		cpu->invalid_opcode_entry = to;
	hook_after(index, NULL);
	cut_undo(cpu);
	pmi_hold_others(cpu, false);
	if (!cpu->pmu_on && !settings.following && !cpu->hook && !cpu->pmi.in_flight && !cpu->block)
		return;

	/* The CPU aligns the frame, so this skips an error code if there is one. */
	guest_read(cpu, guest_reg(cpu, SP) | 8, &pushed, sizeof(pushed));
	at = (struct boundary){ from, true, pushed.sp, pushed.flags, pushed.cs };
	if (cpu->block)
		retire(cpu, &at, fault);
	if (cpu->hook)
		hook_finish_wrmsr(cpu, from);
	if (rdpmc)
		return;

	if (srso_finish_return(cpu, &at))
		pushed.ip = at.ip;
	task_note_sp(cpu, at.ip, at.sp);
	pmi_overtaken(cpu, is_kernel(from));
	counters_spread(cpu);
	if (pmi_lands(cpu, &at, to) && settings.following)
		truth_pmi(cpu, &at);
	if (settings.following)
		task_interrupt(cpu, &at, pushed.ip);
	record_transfer(cpu, &(struct transfer){ BRANCH_INTERRUPT, .from = from, .to = to });
}
