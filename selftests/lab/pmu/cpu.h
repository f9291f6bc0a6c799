/* SPDX-License-Identifier: GPL-2.0-only */
/* The state of one emulated CPU. Only its own thread touches it, unless a member is atomic. */
#ifndef SOFTPMU_CPU_H
#define SOFTPMU_CPU_H

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <qemu-plugin.h>

#include "control.h"

#if QEMU_PLUGIN_VERSION != 7
#error "unknown QEMU plugin API: the software PMU knows only version 7 (QEMU 11) and needs porting"
#endif

typedef uint64_t u64;
typedef uint32_t u32;
typedef uint16_t u16;
typedef uint8_t u8;

#define BIT(n) (1ULL << (n))
#define NEVER UINT64_MAX

#define MAX_CPUS 16
#define NR_GENERAL 8
#define NR_FIXED 4
#define IBS_COUNTER (NR_GENERAL + NR_FIXED)
#define NR_COUNTERS (IBS_COUNTER + 1)
#define NR_LBR 32
#define NR_AMD_LBR 16
#define COUNTER_WRAP BIT(48)

/* How far into an interrupt's handler an overflow or a PMI that it overtook may move. */
#define HANDLER_SPREAD 1000

#define STATUS_IBS BIT(52) /* no register shows it */
#define STATUS_ARCH_PEBS BIT(54)
#define STATUS_TOPA BIT(55)
#define STATUS_LBR_FROZEN BIT(58)
#define STATUS_COUNTERS_FROZEN BIT(59)
#define STATUS_PEBS BIT(62)
#define STATUS_PRECISE (STATUS_PEBS | STATUS_ARCH_PEBS | STATUS_IBS)

#define ARCH_PEBS_LBR (3ULL << 40)
#define ARCH_PEBS_GPRS BIT(61)
#define ARCH_PEBS_MEMORY BIT(62)
#define ARCH_PEBS_GROUPS (ARCH_PEBS_LBR | ARCH_PEBS_GPRS | ARCH_PEBS_MEMORY)

#define SELECT_ENABLE BIT(22)

#define LVT_MASKED BIT(16)

#define DEBUGCTL_LBR BIT(0)
#define DEBUGCTL_FREEZE_LBR BIT(11)
#define DEBUGCTL_FREEZE_COUNTERS BIT(12)

#define PT_CTL_TRACE BIT(0)
#define PT_CTL_CYC BIT(1)
#define PT_CTL_OS BIT(2)
#define PT_CTL_USER BIT(3)
#define PT_CTL_TOPA BIT(8)
#define PT_CTL_MTC BIT(9)
#define PT_CTL_TSC BIT(10)
#define PT_CTL_NO_RET_COMPRESSION BIT(11)
#define PT_CTL_BRANCH BIT(13)
#define PT_STATUS_ERROR BIT(4)
#define PT_STATUS_STOPPED BIT(5)

/* As large as a TMA packet allows: the guest is slow, and MTC packets would swamp its trace. */
#define TSC_PER_CRYSTAL_TICK 512
#define CORE_BUS_RATIO 30

/* The general registers come first, in the order of a format 3 PEBS record. */
enum reg {
	AX,
	BX,
	CX,
	DX,
	SI,
	DI,
	BP,
	SP,
	R8,
	NR_GPRS = 16,
	IP = NR_GPRS,
	FLAGS,
	CS,
	NR_REGS,
};

struct regs {
	u64 value[IP + 1];
};

enum branch {
	BRANCH_NONE,
	BRANCH_CONDITIONAL,
	BRANCH_JUMP,
	BRANCH_INDIRECT_JUMP,
	BRANCH_CALL,
	BRANCH_INDIRECT_CALL,
	BRANCH_RETURN,
	BRANCH_SYSCALL,
	BRANCH_FAR_RETURN,
	BRANCH_FAR,
	BRANCH_INTERRUPT,
};

/* Instructions that need the PMU's attention when they execute. */
enum hook {
	HOOK_NONE,
	HOOK_CPUID,
	HOOK_RDMSR,
	HOOK_WRMSR,
	HOOK_RDPMC,
	HOOK_RDTSC,
	HOOK_TASK_SWITCH,
	HOOK_APIC_READ,
	HOOK_APIC_WRITE,
};

enum unit {
	UNIT_INSTRUCTIONS,
	UNIT_CYCLES,
	UNIT_BRANCHES,
	UNIT_LOADS,
	UNIT_TIMED_LOADS, /* the load-latency event */
	NR_UNITS,
};

/* Which blocks call back. The rest run at full speed. */
enum watch {
	WATCH_NONE,
	WATCH_FAR_BRANCHES,
	WATCH_STACK_CHANGES,
	WATCH_ALL
};

/* A translation block. It holds only offsets, since it can run at many virtual addresses. */
struct block {
	u8 *host;
	u32 length; /* in instructions */
	u32 task_switch; /* index of the instruction that switches tasks, or UINT32_MAX */
	enum branch branch; /* of the last instruction */
	enum watch watch; /* the lowest level that includes it */
	bool loads_sp; /* in user code */
	bool halts; /* its last instruction waits for an interrupt */
	bool shows_loads; /* it was translated to report their addresses */
	bool fused; /* the last two instructions retire as one */
	_Atomic u64
		swept; /* says at which address, and in which sweep, nothing is left to sample */
	struct {
		u16 offset, cycles, loads;
		u32 digest;
	} before[]; /* each instruction, and the block's end */
};

/* An instruction boundary. After an interrupt there, @sp, @flags and @cs are from its frame. */
struct boundary {
	u64 ip;
	bool interrupted;
	u64 sp, flags, cs;
};

/* A control transfer, or a conditional branch that fell through to @next. */
struct transfer {
	enum branch branch;
	u64 from, next, to;
	u64 fused_from; /* the instruction that is fused to the branch, or 0 */
};

/* What generated code reads and writes, in a QEMU scoreboard. */
struct switches {
	_Atomic u64 watch;
	u64 learning_tsc;
	u64 reached_last; /* the block's last instruction has begun */
};

struct counters {
	u64 value[NR_COUNTERS]; /* past COUNTER_WRAP while PEBS is arming */
	u64 select[NR_GENERAL], fixed_ctrl, global_ctrl;
	u64 pebs_enable, pebs_config, ds_area, latency_threshold;
	u64 arch_config[NR_COUNTERS], arch_base, arch_index; /* architectural PEBS */
	u64 trigger[NR_COUNTERS];
	enum unit unit[NR_COUNTERS];
	u32 running[2]; /* in user mode, in the kernel */
	u32 precise, of_branches, of_loads; /* masks of the running counters of each kind */
};

struct pmi {
	u64 countdown; /* instructions to go, or NEVER */
	bool masked; /* the countdown is only the time to the next try */
	bool before_user; /* due by the return to user mode at the latest */
	bool in_flight; /* raised, and not yet landed */
	bool handling; /* from its raising until its handler returns */
	bool in_handler; /* from its landing until its handler returns */
	bool nested; /* it landed in another's handler, as it can once that has taken a fault */
	u64 return_ip, return_sp;
	bool holding; /* other interrupts are held back; see pmi_hold_others() */
	u32 task_priority; /* the guest's own, while they are */
	u64 raised, raced;
};

struct meter {
	bool on;
	u64 instructions[NR_METER_PLACES];
};

struct ibs {
	u64 ctl, ip;
	u32 lvt; /* its extended entry in the local APIC, which QEMU lacks */
};

struct lbr {
	u64 select, ctl, depth, top, from[NR_LBR], to[NR_LBR], info[NR_LBR];
	u64 cycles; /* at the newest entry */
};

#define PT_STAGE_SIZE 2048
#define PT_RETURN_STACK 64
#define PT_MAX_DEFERRED 8

struct pt {
	u64 ctl, status, output_base, output_mask;

	u8 stage[2 * PT_STAGE_SIZE]; /* not yet in guest memory; one branch can overshoot */
	u32 staged;
	u64 room, written;

	u64 last_ip, tnt, deferred[PT_MAX_DEFERRED];
	u32 nr_deferred;
	bool need_full_ip, long_tnt, defer_tips, compat;
	u64 now, last_mtc, last_cyc; /* @now is the TSC for all packets of one event */
	u64 last_span_id, span_id, branches;

	bool in_context;
	u64 returns[PT_RETURN_STACK];
	u32 return_top, nr_returns;
	u64 last_psb, last_loss, loss_jitter, to_lose;
};

/* Where an instruction gets an SP from that can be on another stack. */
enum sp_source {
	SP_NOT_LOADED,
	SP_REGISTER,
	SP_MEMORY,
	SP_ADDED,
};

/* What the truth knows of one task: its frames, and its process's suspended user contexts. */
struct task {
	struct frame *top;
	GTree *contexts;
	u64 left_sp; /* what SP was, if user code has loaded it since its last transfer; else 0 */
	enum sp_source sp_source; /* of the last load */
	bool handmade; /* see handmade.c */
	u64 calling_sp; /* where a return address was pushed since the last transfer; else 0 */
};

/* The newest load of the current block. */
struct load {
	u32 index; /* of its instruction, plus one; 0 if there has been none */
	u64 address;
};

/* What a PEBS record says of a load. The last three are only for the load-latency event. */
struct data_access {
	u64 address, latency, source;
	const char *level;
};

/* The JSON members that describe a counter's PEBS record, until a PMI's handler takes it. */
struct truth_record {
	GString *json;
	u64 instructions;
};

struct truth {
	struct truth_record recorded[NR_COUNTERS], raised[NR_COUNTERS];
	u64 raised_status;
	u64 told; /* the status bits of plain counters that have their line, and are yet to be cleared */
	GString *landing; /* the members that describe the last PMI */
	u64 landing_tsc, landing_instructions;
};

struct cpu {
	unsigned int index;
	struct qemu_plugin_register *handle[NR_REGS];
	const u64 *place[NR_REGS]; /* in QEMU's own state, where that is known */
	GByteArray *buffer;
	GRand *random;
	struct switches *switches;

	_Atomic bool executing; /* may be in guest code; see cut.c */
	const struct block *block; /* begun, and not yet accounted for */
	u64 block_ip, instructions, cycles;
	bool pmu_on, pmu_on_in_kernel, faulted, compat;

	enum hook hook; /* executed by QEMU, and not yet by us */
	u32 hook_ax, hook_bx, hook_cx, hook_dx;
	bool in_rdpmc;
	u64 invalid_opcode_entry, tsc_reads;

	u64 status, debugctl;
	struct counters counters;
	struct load load;
	struct pmi pmi;
	struct meter meter;
	struct ibs ibs;
	struct lbr lbr;
	struct pt pt;

	struct task task;
	bool stack_may_change; /* with the branch that is being retired */
	u64 switch_from_sp, switch_to_sp;
	struct truth truth;
};

static inline bool is_kernel(u64 address)
{
	return address >> 63;
}

#endif
