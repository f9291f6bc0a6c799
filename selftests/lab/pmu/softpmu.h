/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An Intel or AMD PMU, as a TCG plugin for an unmodified QEMU.
 *
 * All state changes at the start of a translation block, the only place where QEMU's lazy
 * flags are consistent. When something is due inside a block, the block is cut there.
 */
#ifndef SOFTPMU_H
#define SOFTPMU_H

#include "model.h"

/* plugin.c */
struct settings {
	u32 seed;
	_Atomic u32 window_min, window_max, pt_loss, sweep, lbr_lead;
	FILE *truth, *trace_truth;
	_Atomic bool showing_loads; /* since a counter first counted them */
	_Atomic bool following; /* calls and returns, for the truth */
};

extern struct settings settings;
extern struct cpu cpus[MAX_CPUS];
extern struct qemu_plugin_scoreboard *scoreboard;

#define SWITCH(member) qemu_plugin_scoreboard_u64_in_struct(scoreboard, struct switches, member)

/* Both bounds are included. */
static inline u64 random_between(struct cpu *cpu, u64 low, u64 high)
{
	return low + g_rand_int(cpu->random) % (high - low + 1);
}

/* guest.c: registers and memory */
void guest_init(struct cpu *cpu);
void guest_find_sp_and_ip(unsigned int index, void *unused);
u64 guest_reg(struct cpu *cpu, enum reg reg);
u64 guest_reg_at(struct cpu *cpu, const struct boundary *at, enum reg reg);
void guest_regs_at(struct cpu *cpu, const struct boundary *at, struct regs *regs);
void guest_set_reg(struct cpu *cpu, enum reg reg, u64 value);
void guest_set_dx_ax(struct cpu *cpu, u64 value);
bool guest_read(struct cpu *cpu, u64 address, void *data, size_t size);
u64 guest_read_word(struct cpu *cpu, u64 address); /* 0 if unmapped */
void guest_write(struct cpu *cpu, u64 address, const void *data, size_t size);
u64 guest_read_physical(struct cpu *cpu, u64 address, size_t size);
void guest_write_physical(struct cpu *cpu, u64 address, const void *data, size_t size);

/* insn.c: what the model makes of one instruction */
struct insn {
	enum branch branch;
	enum hook hook;
	enum sp_source sp_source;
	bool ends_frame; /* it sets SP from BP */
	bool traps;
	bool loads;
	u8 size;
	bool halts;
	u32 cycles;
	u16 fuses_with; /* one bit for each condition code */
	u16 condition; /* its bit, in a conditional branch */
	int32_t displacement;
	int32_t distance; /* of a direct branch */
};

void insn_decode(const u8 *code, size_t size, struct insn *insn);

/* block.c: translation */
void block_translate(struct qemu_plugin_tb *tb, void *unused);
void block_flush(void *unused);

/* execute.c: the callbacks that drive everything else */
void execute_block(unsigned int index, void *block);
void execute_interrupt(unsigned int index, enum qemu_plugin_discon_type type, u64 from, u64 to,
		       void *unused);
void execute_update(struct cpu *cpu);

/* cut.c: stopping inside a block. cut_block() and cut_wait() may restart it and not return. */
void cut_block(struct cpu *cpu, const struct block *block, u64 ip, u32 length);
bool cut_undo(struct cpu *cpu);
void cut_wait(struct cpu *cpu, u64 ip);
bool cut_is_at(u64 address);
bool cut_tears(const u8 *host, size_t size);
void cut_drop_block(unsigned int index, void *unused);
void cut_idle(unsigned int index, void *unused);

/* hook.c: instructions that QEMU executes without a PMU in mind */
void hook_register(struct qemu_plugin_insn *handle, const struct insn *insn);
void hook_after(unsigned int index, void *unused);
void hook_finish_wrmsr(struct cpu *cpu, u64 ip);
void hook_undo_rdpmc_fault(struct cpu *cpu);
u64 guest_tsc(void);

/* cpuid.c */
void cpuid_finish(struct cpu *cpu);

/* msr_intel.c, msr_amd.c: model-specific registers */
struct msrs {
	bool (*keeps)(struct cpu *cpu, u32 msr); /* only these are written */
	void (*finish_read)(struct cpu *cpu, u32 msr);
	void (*write)(struct cpu *cpu, u32 msr, u64 value, u64 ip);
};

extern const struct msrs intel_msrs, amd_msrs;

/* event.c */
/* Whether the model counts what @select asks for. If not, it says so, once for each event. */
bool event_find_unit(const struct cpu *cpu, u64 select, enum unit *unit);
bool event_is_load_helper(u64 select);

/* load.c */
void load_register(struct qemu_plugin_insn *handle, u32 index);
/* What @counters, which all count loads, record of the newest load. */
struct data_access load_describe(struct cpu *cpu, u32 counters);

/* counter.c */
u64 counter_status_bit(int counter);
void counters_acknowledge(struct cpu *cpu, u64 status);
void counters_configure(struct cpu *cpu);
u32 counters_due(struct cpu *cpu, const struct block *block, bool kernel);
u32 counters_count(struct cpu *cpu, const struct block *block, u32 length, bool kernel);
u32 counters_overflow(struct cpu *cpu, u32 counters);
void counters_add_latency(struct cpu *cpu, u64 cycles, bool kernel);
void counters_postpone(struct cpu *cpu, u32 counters);
void counters_spread(struct cpu *cpu);

/* sweep.c */
void sweep_restart(void);
u32 sweep_digest(const void *host, const u8 *code, size_t size);
u32 sweep_begin(struct cpu *cpu, struct block *block, u64 ip);
u32 sweep_retire(struct cpu *cpu, const struct block *block, u32 length);
u64 sweep_read(enum sweep_count which);

/* ibs.c */
bool ibs_is_counting(const struct ibs *ibs, enum unit *unit);
u64 ibs_read_ctl(const struct cpu *cpu);
void ibs_write_ctl(struct cpu *cpu, u64 value);
void ibs_record(struct cpu *cpu, u64 event_ip);

/* pebs.c */
bool pebs_is_on(const struct counters *counters, int counter);
void pebs_record(struct cpu *cpu, u32 counters, u64 event_ip, const struct data_access *data,
		 const struct boundary *at);

/* pmi.c. pmi_raise() does not return if it raises the interrupt. */
void pmi_arm(struct cpu *cpu, u64 status);
bool pmi_may_race(struct cpu *cpu);
void pmi_hold_others(struct cpu *cpu, bool hold);
void pmi_overtaken(struct cpu *cpu, bool kernel);
void pmi_raise(struct cpu *cpu, u64 ip);
bool pmi_lands(struct cpu *cpu, const struct boundary *at, u64 handler);
void pmi_note_return(struct cpu *cpu, const struct boundary *at);

/* meter.c */
void meter_count(struct cpu *cpu, u32 length);
u64 meter_read(struct cpu *cpu, enum meter_place place);

/* lbr.c */
bool lbr_is_on(const struct cpu *cpu);
u32 lbr_slot(const struct lbr *lbr, u32 age); /* the newest entry's age is 0 */
void lbr_clear(struct lbr *lbr);
void lbr_freeze(struct cpu *cpu);
void lbr_transfer(struct cpu *cpu, const struct transfer *transfer);

/* pt.c: which packets a branch gives */
void pt_transfer(struct cpu *cpu, const struct transfer *transfer);
void pt_write_ctl(struct cpu *cpu, u64 value, u64 ip);

/* pt_packet.c: their encoding and order */
enum pt_ip_packet {
	PT_TIP = 0x0d,
	PT_TIP_PGE = 0x11,
	PT_FUP = 0x1d
};

void pt_packet_tnt(struct cpu *cpu, bool taken);
void pt_packet_ip(struct cpu *cpu, enum pt_ip_packet type, u64 ip);
void pt_packet_indirect(struct cpu *cpu, u64 ip);
void pt_packet_disable(struct cpu *cpu);
void pt_packet_mode(struct cpu *cpu, u64 ip, bool always);
void pt_packet_start(struct cpu *cpu);
void pt_packet_mtc(struct cpu *cpu);
void pt_packet_psb(struct cpu *cpu, bool with_ip, u64 ip);
void pt_packet_overflow(struct cpu *cpu);
void pt_packet_flush(struct cpu *cpu);

/* pt_output.c: where they go */
void pt_output(struct pt *pt, u64 bytes, int count);
void pt_output_drain(struct cpu *cpu);

/* task.c: the true stack, through the kernel */
void task_transfer(struct cpu *cpu, const struct transfer *transfer, const struct boundary *at);
void task_note_sp(struct cpu *cpu, u64 ip, u64 sp);
void task_interrupt(struct cpu *cpu, const struct boundary *at, u64 return_ip);
void task_switch(struct cpu *cpu);
void task_loads_sp(unsigned int index, void *source);

/* srso.c: return thunks that call */
bool srso_is_helper(struct cpu *cpu, u64 address);
void srso_note_instruction(u64 ip, const u8 *code);
/* Moves @at past the return, and says so, if the kernel will before its handler sees the place. */
bool srso_finish_return(struct cpu *cpu, struct boundary *at);

/* trace_truth.c */
void trace_truth_psb(struct cpu *cpu);
void trace_truth_span(struct cpu *cpu);
void trace_truth_branch(struct cpu *cpu, enum branch branch);
void trace_truth_task_switch(struct cpu *cpu);

/* truth.c: the truth file */
void truth_event(struct cpu *cpu, u32 counters, u64 ip, const struct data_access *data);
void truth_pebs(struct cpu *cpu, u32 counters, const struct boundary *at);
void truth_raise(struct cpu *cpu);
void truth_pmi(struct cpu *cpu, const struct boundary *at);
void truth_acknowledge(struct cpu *cpu, u64 status);
void truth_finish(void *unused);

/* handmade.c */
enum handiwork {
	HANDIWORK_NONE,
	/* What no compiler for the ABI writes: a return that pops, or a JIT's first frame. */
	HANDIWORK_CONVENTION,
	/* HotSpot's interpreter has pushed a return address, and will call by a jump. */
	HANDIWORK_SENDER_SP,
	/* V8's is about to do the same, to go on behind an exception or a deoptimization. */
	HANDIWORK_PUSH_RETURN,
};

/* @history starts at 0, and keeps the last bytes of a block's code. */
enum handiwork handiwork_of(u64 *history, const u8 *code, size_t size);
/* Called just before user code runs such an instruction. */
void handmade_note(unsigned int index, void *kind);

#endif
